//! One report model, and its renderers. Nothing here knows about GitHub.
//!
//! A report may come from a job that ran a stranger's code, so every renderer treats every
//! string in it as untrusted.

mod advice;
pub mod baselines;
pub mod bisect;
pub mod calibration;
mod combined;
pub mod compare;
mod explanation;
pub mod figures;
pub mod forecast;
mod format;
pub mod history;
pub mod html;
mod junit;
mod key;
mod markdown;
mod model;
pub mod plan;
mod rows;
pub mod sign_off;
pub mod spreadsheet;
mod terminal;
mod wording;

pub use advice::{Advice, departure};
pub use combined::{Combined, Judged, why_left_out};
pub use figures::name;
pub use format::Format;
pub use markdown::{markdown, markdown_of_several};
pub use model::{
    BaseInfo, BaselineInfo, CellReport, Explanation, Figure, NextStep, ReferenceFigure, Report,
    ServerInfo, Unsettled, WaiverState, WaiverUse,
};
pub use terminal::{terminal, terminal_of_several};
pub use wording::{caveats, headline, is_slowdown, problems};
