//! The formats that a run's report comes in, and the file that each has in a run folder.

use std::borrow::Borrow;

use anyhow::Result;

use super::html::{self, Details};
use super::junit::{junit, junit_of_several};
use super::{Combined, Report, markdown, markdown_of_several, terminal, terminal_of_several};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Markdown,
    Html,
    Junit,
    Csv,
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
            Self::Csv => super::spreadsheet::reports([report])?,
        })
    }

    pub fn render_several(
        self,
        combined: &Combined,
        details: impl FnOnce() -> Vec<Details>,
        comment_limit: usize,
    ) -> Result<String> {
        Ok(match self {
            Self::Text => terminal_of_several(combined),
            Self::Markdown => markdown_of_several(combined, comment_limit),
            Self::Html => html::several(combined, &details()),
            Self::Junit => junit_of_several(combined)?,
            Self::Csv => super::spreadsheet::reports(&combined.suites)?,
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
