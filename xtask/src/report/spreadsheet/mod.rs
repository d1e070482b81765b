//! CSV that opens rightly in a spreadsheet. Each function returns it without the last line's end.

mod comparison;
mod sheet;

pub use comparison::comparison;
