//! The staged decision: screen, repeat the suspects, compare the survivors with the base build.
//!
//! Bars are in standard errors. They are set by simulation: see `examples/calibrate`.

use super::cell::Cell;
use super::evidence::Means;
use super::series::{Contrast, Series};
use crate::config::Role;

/// Ordered as the stages are.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    Screen,
    Repeat,
    Round,
}

/// Where one question stands. Ordered so that the gravest of several wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Clear,
    /// Looks worse, and nothing that is left to measure would settle it.
    Doubtful,
    Open(Need),
    Confirmed,
}

struct Bars {
    /// To be a suspect at the screen.
    screen: f64,
    /// To stay one after a repeat.
    repeat: f64,
    /// To be confirmed.
    confirm: f64,
}

/// A cell's pooled metrics get the lower bars. Its single metrics are many, and each is one more
/// chance of a false alarm; they are there for the slowdown that hits only one or two of them.
const POOLED: Bars = Bars { screen: 1.3, repeat: 2.2, confirm: 3.3 };
const SINGLE: Bars = Bars { screen: 2.0, repeat: 3.0, confirm: 4.3 };
/// With a base build a false suspect costs minutes, not a blocked change, so more are let through.
const POOLED_WITH_BASE: Bars = Bars { screen: 0.9, repeat: 1.7, confirm: 2.6 };
const SINGLE_WITH_BASE: Bars = Bars { screen: 2.0, repeat: 2.5, confirm: 3.15 };
/// Added to the bar for confirming what no earlier stage has picked out.
const UNSCREENED: f64 = 0.9;

/// The starts that a suspect must survive before it blocks on the stored baseline alone.
const STARTS_TO_CONFIRM: usize = 4;
/// A suspect that is still neither confirmed nor cleared after this many is doubtful.
const MOST_STARTS: usize = 6;
/// A repeat costs half as much as a round, so repeats weed out the suspects first.
const STARTS_BEFORE_ROUNDS: usize = 4;
/// Above this bar after a repeat, further repeats would weed out nothing.
const PLAIN: f64 = 7.0;
/// One round alone decides nothing: either half may have met with an accident.
const LEAST_ROUNDS: usize = 2;
const MOST_ROUNDS: usize = 12;
/// No cell is measured more often than this, whatever its measurements hold.
pub const MOST_MEASUREMENTS: usize = MOST_STARTS + MOST_ROUNDS;
/// Rounds look for a slowdown of this many times the noise of one round, or of the tolerance.
const SOUGHT: f64 = 1.5;
/// They clear a suspect once no change is this many times as likely as that slowdown.
const ODDS_TO_CLEAR: f64 = 3.0;
/// When the rounds are spent, a change this near to the bar is too likely to be called a pass.
const LEANING: f64 = 0.8;

/// An amount of output has moved when it is beyond this fraction and this bar.
const AMOUNT_TOLERANCE: f64 = 0.10;
const AMOUNT_BAR: f64 = 4.0;

pub fn decide(cell: &mut Cell) {
    let (means, rounds_begun) = (cell.means, cell.rounds_begun());
    let trust = trust(cell);
    let speed = |series: &Series, pooled: bool| match (means, pooled) {
        (Means::BaseBuild, true) => with_base(series, &POOLED_WITH_BASE, trust),
        (Means::BaseBuild, false) => with_base(series, &SINGLE_WITH_BASE, trust),
        (_, true) => without_base(series, &POOLED),
        (_, false) => without_base(series, &SINGLE),
    };
    // A cell's only blocking metric is its own pool.
    let lone = cell.pooled.is_none();
    for gauge in &mut cell.gauges {
        gauge.standing = match gauge.rule.role {
            Role::Blocking { .. } => speed(&gauge.series, lone),
            Role::Amount => amount(&gauge.series, means, rounds_begun),
            Role::Advisory { .. } | Role::Informs => Standing::Clear,
        };
    }
    if let Some((series, standing)) = &mut cell.pooled {
        *standing = speed(series, true);
    }
}

/// Whether the screen alone showed it as worse.
pub fn looked_worse(series: &Series) -> bool {
    series.at_screen().is_some_and(|screen| series.exceeds(screen, SINGLE.screen))
}

/// What a comparison with the stored baseline is worth today.
#[derive(Clone, Copy, PartialEq)]
enum Trust {
    Full,
    /// The base build would be a suspect too, so being one says nothing against the candidate.
    BaseIsSlow,
    /// The amount of output is not the baseline's, so only the base build can vouch for speed.
    None,
}

fn trust(cell: &Cell) -> Trust {
    let mut amounts = cell.gauges.iter().filter(|gauge| gauge.rule.role == Role::Amount);
    if amounts.any(|gauge| gauge.series.against_baseline().is_some_and(has_moved)) {
        Trust::None
    } else if cell.pooled.as_ref().is_some_and(|(pooled, _)| pooled.is_base_slow()) {
        Trust::BaseIsSlow
    } else {
        Trust::Full
    }
}

/// The comparison with the baseline, if it makes the series a suspect.
fn suspicion(series: &Series, bars: &Bars) -> Option<Contrast> {
    let bar = match series.starts.len() {
        // A handful of requests can hide a slowdown as easily as fake one.
        _ if series.is_coarse() => 0.0,
        1 => bars.screen,
        _ => bars.repeat,
    };
    series.against_baseline().filter(|stored| series.exceeds(*stored, bar))
}

fn without_base(series: &Series, bars: &Bars) -> Standing {
    let Some(stored) = suspicion(series, bars) else { return Standing::Clear };
    let starts = series.starts.len();
    if starts >= STARTS_TO_CONFIRM && series.surely_exceeds(stored, bars.confirm) {
        Standing::Confirmed
    } else if starts < MOST_STARTS {
        Standing::Open(Need::Repeat)
    } else {
        Standing::Doubtful
    }
}

fn with_base(series: &Series, bars: &Bars, trust: Trust) -> Standing {
    let unscreened = || rounds(series, bars.confirm + UNSCREENED, LEAST_ROUNDS + 1);
    if trust == Trust::None || series.history.is_none() {
        return unscreened();
    }
    let Some(stored) = suspicion(series, bars) else {
        // Rounds held for another metric's sake can still show this one up.
        let shown = series.against_base().is_some_and(|base| series.exceeds(base, bars.repeat));
        return if shown { unscreened() } else { Standing::Clear };
    };
    let plain = stored.runs > 1 && stored.score() > PLAIN;
    if series.rounds.is_empty() && series.starts.len() < STARTS_BEFORE_ROUNDS && !plain {
        Standing::Open(Need::Repeat)
    } else if trust == Trust::BaseIsSlow || series.is_base_slow() {
        unscreened()
    } else {
        rounds(series, bars.confirm, LEAST_ROUNDS)
    }
}

fn rounds(series: &Series, bar: f64, rounds_to_confirm: usize) -> Standing {
    let spent = series.rounds.len() >= MOST_ROUNDS;
    let Some(base) = series.against_base().filter(|base| base.runs >= LEAST_ROUNDS) else {
        return if spent { Standing::Doubtful } else { Standing::Open(Need::Round) };
    };
    let estimate = base.estimate;
    let sought = series.tolerance.max(SOUGHT * estimate.error * (base.runs as f64).sqrt());
    let tolerable = estimate.change + estimate.margin() / 2.0 < series.tolerance;
    if base.runs >= rounds_to_confirm && series.surely_exceeds(base, bar) {
        Standing::Confirmed
    } else if tolerable || estimate.support_for(sought) < -ODDS_TO_CLEAR.ln() {
        Standing::Clear
    } else if !spent {
        Standing::Open(Need::Round)
    } else if series.exceeds(base, bar - LEANING) {
        Standing::Doubtful
    } else {
        Standing::Clear
    }
}

/// Output is often sampled, so an amount that moved gets a second look too.
fn amount(series: &Series, means: Means, rounds_begun: usize) -> Standing {
    if !series.contrast().is_some_and(has_moved) {
        Standing::Clear
    } else if series.starts.len() == 1 && rounds_begun == 0 {
        Standing::Open(Need::Repeat)
    } else if means == Means::BaseBuild && rounds_begun < LEAST_ROUNDS {
        Standing::Open(Need::Round)
    } else {
        Standing::Doubtful
    }
}

pub fn has_moved(contrast: Contrast) -> bool {
    let estimate = contrast.estimate;
    estimate.change.exp_m1().abs() > AMOUNT_TOLERANCE && estimate.score().abs() > AMOUNT_BAR
}
