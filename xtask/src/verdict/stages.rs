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
const POOLED: Bars = Bars { screen: 1.3, repeat: 2.0, confirm: 3.0 };
const SINGLE: Bars = Bars { screen: 2.0, repeat: 2.5, confirm: 3.6 };
/// With a base build a false suspect costs minutes, not a blocked change, so more are let through.
const POOLED_WITH_BASE: Bars = Bars { screen: 1.0, repeat: 1.5, confirm: 2.6 };
const SINGLE_WITH_BASE: Bars = Bars { screen: 2.0, repeat: 2.5, confirm: 3.2 };
/// Added to the bar for confirming what no earlier stage has picked out.
const UNSCREENED: f64 = 0.8;

/// The starts that a suspect must survive before it blocks on the stored baseline alone.
const STARTS_TO_CONFIRM: usize = 4;
/// A suspect that is still neither confirmed nor cleared after this many is doubtful.
const MOST_STARTS: usize = 6;
/// A repeat costs half as much as a round, so repeats weed out the suspects first.
const STARTS_BEFORE_ROUNDS: usize = 3;
/// One round alone decides nothing: either half may have met with an accident.
const LEAST_ROUNDS: usize = 2;
const MOST_ROUNDS: usize = 8;
/// No cell is measured more often than this, whatever its measurements hold.
pub const MOST_MEASUREMENTS: usize = MOST_STARTS + MOST_ROUNDS;
/// Rounds look for a slowdown of this many times the noise between starts, or of the tolerance.
const SOUGHT: f64 = 1.5;
/// They clear a suspect once no change is this many times as likely as that slowdown.
const ODDS_TO_CLEAR: f64 = 5.0;
/// Above this bar a change is too likely to be called a pass.
const LEANING: f64 = 2.0;

/// An amount of output has moved when it is beyond this fraction and this bar.
const AMOUNT_TOLERANCE: f64 = 0.10;
const AMOUNT_BAR: f64 = 3.0;

pub fn decide(cell: &mut Cell) {
    let means = cell.means;
    let (pooled, single) = bars(means);
    // When the baseline's amount of output is not today's, only the base build can vouch for speed.
    let stale = cell.gauges.iter().any(|gauge| {
        gauge.rule.role == Role::Amount && gauge.series.against_baseline().is_some_and(has_moved)
    });
    let lone = cell.pooled.is_none();
    for gauge in &mut cell.gauges {
        gauge.standing = match gauge.rule.role {
            Role::Blocking { .. } => {
                speed(&gauge.series, if lone { pooled } else { single }, means, stale)
            }
            Role::Amount => amount(&gauge.series, means),
            Role::Advisory { .. } | Role::Informs => Standing::Clear,
        };
    }
    if let Some((series, standing)) = &mut cell.pooled {
        *standing = speed(series, pooled, means, stale);
    }
}

/// Whether the screen alone showed it as worse.
pub fn looked_worse(series: &Series) -> bool {
    series.at_screen().is_some_and(|screen| series.exceeds(screen, SINGLE.screen))
}

fn bars(means: Means) -> (&'static Bars, &'static Bars) {
    match means {
        Means::BaseBuild => (&POOLED_WITH_BASE, &SINGLE_WITH_BASE),
        Means::Repeats | Means::SinglePass => (&POOLED, &SINGLE),
    }
}

fn speed(series: &Series, bars: &Bars, means: Means, stale: bool) -> Standing {
    let starts = series.starts.len();
    let stored = series.against_baseline();
    let bar = if starts == 1 { bars.screen } else { bars.repeat };
    let bar = if series.is_coarse() { 0.0 } else { bar };
    let suspect = stored.filter(|stored| series.exceeds(*stored, bar));
    if means == Means::BaseBuild {
        let leans = series.against_base().is_some_and(|base| series.exceeds(base, bars.repeat));
        return match suspect {
            Some(_) if starts < STARTS_BEFORE_ROUNDS => Standing::Open(Need::Repeat),
            Some(_) => rounds(series, bars.confirm, LEAST_ROUNDS),
            None if stored.is_none() || stale || leans => {
                rounds(series, bars.confirm + UNSCREENED, LEAST_ROUNDS + 1)
            }
            None => Standing::Clear,
        };
    }
    match suspect {
        None => Standing::Clear,
        Some(stored)
            if starts >= STARTS_TO_CONFIRM && series.surely_exceeds(stored, bars.confirm) =>
        {
            Standing::Confirmed
        }
        Some(_) if starts < MOST_STARTS => Standing::Open(Need::Repeat),
        Some(_) => Standing::Doubtful,
    }
}

fn rounds(series: &Series, bar: f64, rounds_to_confirm: usize) -> Standing {
    let spent = series.rounds.len() >= MOST_ROUNDS;
    let Some(base) = series.against_base().filter(|base| base.runs >= LEAST_ROUNDS) else {
        return if spent { Standing::Doubtful } else { Standing::Open(Need::Round) };
    };
    let estimate = base.estimate;
    let sought = series.tolerance.max(SOUGHT * series.noise().start());
    let tolerable = estimate.change + estimate.margin() / 2.0 < series.tolerance;
    if base.runs >= rounds_to_confirm && series.surely_exceeds(base, bar) {
        Standing::Confirmed
    } else if tolerable || estimate.support_for(sought) < -ODDS_TO_CLEAR.ln() {
        Standing::Clear
    } else if !spent {
        Standing::Open(Need::Round)
    } else if series.exceeds(base, LEANING) {
        Standing::Doubtful
    } else {
        Standing::Clear
    }
}

/// Output is often sampled, so an amount that moved gets a second look too.
pub fn amount(series: &Series, means: Means) -> Standing {
    let moved = series.contrast().map(has_moved);
    let can_compare = means == Means::BaseBuild && series.rounds.len() < LEAST_ROUNDS;
    let screened_once = series.starts.len() == 1 && series.rounds.is_empty();
    match moved {
        Some(true) if screened_once && means != Means::SinglePass => Standing::Open(Need::Repeat),
        Some(true) if can_compare => Standing::Open(Need::Round),
        Some(true) => Standing::Doubtful,
        Some(false) | None => Standing::Clear,
    }
}

fn has_moved(contrast: Contrast) -> bool {
    let estimate = contrast.estimate;
    estimate.change.exp_m1().abs() > AMOUNT_TOLERANCE && estimate.score().abs() > AMOUNT_BAR
}
