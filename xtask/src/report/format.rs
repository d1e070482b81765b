//! The formats that a run's report comes in, and the file that each has in a run folder.

use std::borrow::Borrow;

use anyhow::Result;

use super::html::{self, Details};
use super::{Report, junit, markdown, terminal};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Markdown,
    Html,
    Junit,
}

impl Format {
    pub const PAGE: &str = "report.html";
    /// What every run writes, in this order.
    pub const FILES: &[(Self, &str)] =
        &[(Self::Html, Self::PAGE), (Self::Markdown, "report.md"), (Self::Junit, "junit.xml")];

    /// `details` reads a run's requests, so it is called only for a format that draws them.
    pub fn render<D: Borrow<Details>>(
        self,
        report: &Report,
        details: impl FnOnce() -> Result<D>,
        comment_limit: usize,
    ) -> Result<String> {
        Ok(match self {
            Self::Text => terminal(report),
            Self::Markdown => markdown(report, comment_limit),
            Self::Html => html::run(report, details()?.borrow()),
            Self::Junit => junit(report)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Format;
    use crate::record::RunFolder;

    #[test]
    fn a_run_folder_knows_each_file_as_one_that_a_run_replaces() {
        for (_, name) in Format::FILES {
            let folder = tempfile::tempdir().unwrap();
            std::fs::write(folder.path().join(name), "somebody's own").unwrap();
            let refused = RunFolder::create(folder.path()).is_err();
            assert!(refused, "add {name} to CONCLUSIONS in record/folder/own_files.rs");
        }
    }
}
