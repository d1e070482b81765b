//! CSV that opens rightly in a spreadsheet. Each function returns it without the last line's end.

mod comparison;
mod history;
mod report;
mod sheet;

pub use comparison::comparison;
pub use history::history;
pub use report::reports;
