//! Commands for the user to run.

/// `verb` is empty for a run.
pub fn command_line(
    program: &str,
    global_flags: &[String],
    verb: &str,
    suite: &str,
    flags: &[String],
) -> String {
    let flags = shell_line(&[global_flags, &flag("--suite", Some(suite)), flags].concat());
    let parts = [program, verb, &flags].into_iter().filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join(" ")
}

/// A flag and its value, or nothing.
pub fn flag(name: &str, value: Option<impl ToString>) -> Vec<String> {
    match value.map(|value| value.to_string()) {
        // As a word of its own it would be taken for another flag.
        Some(value) if value.starts_with('-') => vec![format!("{name}={value}")],
        Some(value) => vec![name.to_owned(), value],
        None => Vec::new(),
    }
}

/// Words as a shell would need them.
pub fn shell_line<'a>(words: impl IntoIterator<Item = &'a String>) -> String {
    let quoter = shlex::Quoter::new().allow_nul(true);
    quoter.join(words.into_iter().map(String::as_str)).expect("only a zero byte cannot be quoted")
}
