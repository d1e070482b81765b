//! What all pages are made of. `maud` escapes every value; only our own style sheet is raw.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::console::{self, one_line, printable};
use crate::report::wording;
use crate::verdict::Verdict;

/// A second guard, for a page that is served beside other people's artifacts.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; media-src data:";

pub fn page(title: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { (one_line(title)) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body { main { (body) } }
        }
    };
    page.into_string().replace(console::is_unseen, "") + "\n"
}

/// A sentence whose names stand in backticks.
pub fn prose(text: &str) -> Markup {
    html! {
        @for (index, part) in one_line(text).split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

pub fn code(text: &str) -> Markup {
    html! { code { (one_line(text)) } }
}

pub fn block(text: &str) -> Markup {
    html! { pre { (printable(text)) } }
}

/// Nothing when there are no sentences.
pub fn list(sentences: &[String], most: usize) -> Markup {
    html! {
        @if !sentences.is_empty() {
            ul {
                @for sentence in sentences.iter().take(most) { li { (prose(sentence)) } }
                @if sentences.len() > most { li.quiet { "… and " (sentences.len() - most) " more" } }
            }
        }
    }
}

pub fn link(label: &str, url: &str) -> Option<Markup> {
    let is_web = url.starts_with("https://") || url.starts_with("http://");
    is_web.then(|| html! { a href=(one_line(url)) rel="noreferrer" { (label) } })
}

pub fn simulated(is_simulated: bool) -> Markup {
    html! { @if is_simulated { p.simulated { strong { "Simulated. " } (wording::SIMULATED) } } }
}

/// A colour, which never comes without its sign.
#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    Good,
    Doubtful,
    Bad,
    Plain,
}

impl Tone {
    pub fn of(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Good,
            Verdict::NoBaseline | Verdict::Inconclusive => Self::Doubtful,
            Verdict::Regressed | Verdict::Failed | Verdict::Error => Self::Bad,
        }
    }

    pub fn class(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Doubtful => "doubtful",
            Self::Bad => "bad",
            Self::Plain => "plain",
        }
    }

    pub fn badge(self, word: &str) -> Markup {
        let sign = match self {
            Self::Good => "✓ ",
            Self::Doubtful => "! ",
            Self::Bad => "✕ ",
            Self::Plain => "",
        };
        html! { span.badge.(self.class()) { (sign) (word) } }
    }
}
