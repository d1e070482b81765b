//! Arguments, dispatch and exit statuses.

use std::process::ExitCode;

pub fn main() -> ExitCode {
    ExitCode::from(2)
}
