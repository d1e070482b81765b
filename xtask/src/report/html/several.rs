//! Several suites as one page: a row for each, and then each one's own page.

use maud::{Markup, html};

use super::page::{self, Tone, code, list, prose};
use super::{Details, MAX_NOTES};
use crate::report::{Combined, Report};

/// `details` are those of the first suites. Charts for all would make the page too large.
pub fn several(combined: &Combined, details: &[Details]) -> String {
    let (tone, none) = (Tone::of(combined.verdict), Details::default());
    let link = combined.run_url.as_deref().and_then(|url| page::link("CI run", url));
    let body = html! {
        header.(tone.class()) {
            p.quiet { "perf-gate · " (prose(&combined.title())) }
            h1 { (tone.badge(&combined.verdict.to_string())) }
            p.headline { (prose(&combined.headline())) }
            (list(&combined.caveats(), usize::MAX))
            (page::simulated(combined.is_all_simulated()))
        }
        @for (place, report) in combined.suites.iter().enumerate() {
            (suite(combined, report, details.get(place).unwrap_or(&none), place))
        }
        (list(&combined.notes, MAX_NOTES))
        footer { p { (prose(&combined.measured())) @if let Some(link) = link { " · " (link) } } }
    };
    let simulated = if combined.simulated { " (simulated)" } else { "" };
    let title = format!("{}{simulated}: {}", combined.verdict, combined.title());
    page::page(&title.replace('`', ""), body)
}

/// It is open only if no other needs attention, whose row it would push out of sight.
fn suite(combined: &Combined, report: &Report, details: &Details, place: usize) -> Markup {
    let troubled = combined.suites.iter().filter(|it| it.verdict.is_trouble()).count();
    let uncharted = format!("Its charts are in `suites/{}/report.html`.", report.suite);
    html! {
        details.cell.suite open[place == 0 && troubled == 1] {
            summary {
                (Tone::of(report.verdict).badge(&report.verdict.to_string()))
                " " (code(&report.suite)) " "
                span.quiet { (prose(&combined.result(report))) }
            }
            (super::body(report, details, &uncharted))
        }
    }
}
