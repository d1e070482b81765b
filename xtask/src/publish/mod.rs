//! Posting a finished report.
