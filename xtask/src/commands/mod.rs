//! A file for each command: its flags, a few calls, and what it prints. No formula lives here.

pub mod baseline;
pub mod bench;
pub mod bisect;
pub mod calibrate;
pub mod check;
pub mod compare;
pub mod examples;
pub mod flags;
pub mod history;
pub mod import;
pub mod init;
pub mod plan;
pub mod publish;
pub mod report;
pub mod run;
mod several;
pub mod sign_off;

use crate::verdict::Verdict;

/// How a command ended.
pub enum Exit {
    Done,
    Judged(Verdict),
    BadInput,
    CouldNot,
}
