//! Untrusted text in Markdown: it must not format, link, mention or break out.

use crate::console::{one_line, printable};

const LONGEST_LINE: usize = 1000;

/// A code span, in which nothing has a meaning.
pub fn code(text: &str) -> String {
    // A backslash would undo the escape of a pipe that follows it in a table.
    let text = clipped(&one_line(text)).replace('`', "'").replace("\\|", "\\ |");
    if text.trim().is_empty() { String::new() } else { format!("`{text}`") }
}

/// A sentence whose names stand in backticks.
pub fn prose(text: &str) -> String {
    let text = clipped(&one_line(text));
    let part = |(index, part): (usize, &str)| if index % 2 == 1 { code(part) } else { words(part) };
    // Two spans that touch would read as one with a double backtick.
    text.split('`').enumerate().map(part).collect::<String>().replace("``", "")
}

fn words(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.replace("://", ":\u{2060}//").replace("www.", "www\u{2060}.").chars() {
        match c {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            // A word joiner, since GitHub finds mentions and references after it has unescaped.
            '@' | '#' => escaped.extend([c, '\u{2060}']),
            '\\' | '*' | '_' | '[' | '~' | '$' => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}

/// A row of a table. A pipe ends a cell even inside a code span.
pub fn table_row(cells: impl IntoIterator<Item = String>) -> String {
    let cells = Vec::from_iter(cells.into_iter().map(|cell| cell.replace('|', "\\|")));
    format!("| {} |", cells.join(" | "))
}

/// A code block of at most `room` lines, in a fence that its text cannot close.
pub fn fenced(language: &str, text: &str, room: usize) -> String {
    let text = printable(text);
    let mut lines: Vec<String> = text.lines().take(room).map(clipped).collect();
    lines.extend((text.lines().count() > room).then(|| "…".to_owned()));
    let body = lines.join("\n");
    let longest_run = body.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}{language}\n{body}\n{fence}")
}

pub fn link(label: &str, url: &str) -> Option<String> {
    let plain = |c: char| c.is_ascii_alphanumeric() || ":/.-_#%?=".contains(c);
    let is_web = url.starts_with("https://") || url.starts_with("http://");
    (is_web && url.len() < LONGEST_LINE && url.chars().all(plain))
        .then(|| format!("[{label}]({url})"))
}

fn clipped(line: &str) -> String {
    match line.floor_char_boundary(LONGEST_LINE) {
        end if end < line.len() => format!("{}…", &line[..end]),
        _ => line.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text() {
        assert_eq!(prose("<b> @team [x](y) `<i>@a`"), "&lt;b&gt; @\u{2060}team \\[x](y) `<i>@a`");
        assert_eq!(prose("open `<script>"), "open `<script>`");
        assert_eq!(code("a`b\n\x1b[1mc"), "`a'b c`");
        assert_eq!(fenced("text", "```\nx\ny", 2), "````text\n```\nx\n…\n````");
        assert_eq!(link("run", "https://ci.example/1) @team"), None);
    }
}
