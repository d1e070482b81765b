//! The decision: screen, repeat the suspects, compare the survivors with the base build.
//!
//! Thresholds are in standard errors. They are set by simulation: see `examples/calibrate`.

use super::cell::{Cell, CheckState, MAX_ROUNDS, MAX_STARTS, Need};
use super::evidence::Confirmation;
use super::series::{Contrast, Series};
use super::validity;
use super::{claim, paired, scores};
use crate::config::Role;
use crate::metrics::Aspect;
use crate::record::{Method, Purpose};

struct Thresholds {
    /// To be a suspect at the screen.
    screen: f64,
    /// To stay one after a repeat.
    repeat: f64,
    /// To be confirmed.
    confirm: f64,
}

/// A cell's pooled metrics get the lower bars. Its single metrics are many, and each is one more
/// chance of a false alarm; they are there for the slowdown that hits only one or two of them.
const POOLED: Thresholds = Thresholds { screen: 1.3, repeat: 2.2, confirm: 3.3 };
const SINGLE: Thresholds = Thresholds { screen: 2.0, repeat: 3.0, confirm: 4.3 };
/// With a base build a false suspect costs minutes, not a blocked change, so more are let through.
const POOLED_WITH_BASE: Thresholds = Thresholds { screen: 0.9, repeat: 1.7, confirm: 2.6 };
const SINGLE_WITH_BASE: Thresholds = Thresholds { screen: 2.0, repeat: 2.5, confirm: 3.15 };
/// Added to the bar for confirming what no earlier stage has picked out.
const UNSCREENED: f64 = 0.9;

/// The starts that a suspect must survive before it blocks on the stored baseline alone.
const STARTS_TO_CONFIRM: usize = 4;
/// A repeat costs half as much as a round, so repeats weed out the suspects first.
const STARTS_BEFORE_ROUNDS: usize = 4;
/// Above this bar after a repeat, further repeats would weed out nothing.
const PLAIN: f64 = 7.0;
/// One round alone decides nothing: either half may have met with an accident.
const MIN_ROUNDS: usize = 2;
/// No cell is measured more often than this, whatever its measurements hold.
const MAX_MEASUREMENTS: usize = MAX_STARTS + MAX_ROUNDS;
/// Rounds look for a slowdown of this many times the noise of one round, or of the tolerance.
const SOUGHT: f64 = 1.5;
/// They clear a suspect once no change is this many times as likely as that slowdown.
const ODDS_TO_CLEAR: f64 = 3.0;
/// When the rounds are spent, a change this near to the bar is too likely to be called a pass.
const LEANING: f64 = 0.8;

/// An amount of output has moved when it is beyond this fraction and this bar.
const AMOUNT_TOLERANCE: f64 = 0.10;
const AMOUNT_BAR: f64 = 4.0;

/// How often one cell can be measured, on both builds together.
pub fn most_passes(has_base: bool) -> usize {
    if has_base { STARTS_BEFORE_ROUNDS + 2 * MAX_ROUNDS } else { MAX_STARTS }
}

pub fn decide(cell: &mut Cell) {
    let (means, rounds_begun, trust) = (cell.means, cell.rounds_begun(), trust(cell));
    let is_quick = cell.method != Method::ScreenFirst;
    let speed = |series: &Series, pooled: bool| match (means, pooled) {
        _ if is_quick && series.is_obvious() => CheckState::Confirmed,
        (Confirmation::BaseBuild, true) => with_base(series, &POOLED_WITH_BASE, trust),
        (Confirmation::BaseBuild, false) => with_base(series, &SINGLE_WITH_BASE, trust),
        (_, true) => without_base(series, &POOLED),
        (_, false) => without_base(series, &SINGLE),
    };
    let awaits_base = is_quick
        && means == Confirmation::BaseBuild
        && cell.evidence.taken_for(Purpose::Base).next().is_none();
    // A cell's only blocking metric is its own pool.
    let lone = cell.pooled.is_none();
    claim::seek(cell);
    for check in &mut cell.checks {
        check.state = match check.rule.role {
            Role::Blocking { .. } if awaits_base => CheckState::Open(Need::Round),
            Role::Blocking { .. } if check.aspect == Aspect::Score => {
                scores::state(&check.series, means)
            }
            Role::Blocking { .. } if check.series.paired.is_some() => paired::state(check),
            Role::Blocking { .. } => speed(&check.series, lone && check.aspect == Aspect::Plain),
            Role::Amount => amount(&check.series, means, rounds_begun),
            Role::Advisory { .. } | Role::Informs => CheckState::Clear,
        };
    }
    if let Some((series, state)) = &mut cell.pooled {
        *state = speed(series, true);
    }
    claim::demand(cell);
}

/// Whether the screen alone showed it as worse.
pub fn looked_worse(series: &Series) -> bool {
    series.at_screen().is_some_and(|screen| series.exceeds(screen, SINGLE.screen))
}

/// What a comparison with the stored baseline is worth today.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Trust {
    Full,
    /// Rounds may begin before any repeat, so being a suspect counts only if it survived those.
    OnceScreened,
    /// The base build would be a suspect too, so being one says nothing against the candidate.
    BaseIsSlow,
    /// The amount of output or the way of measuring is not the baseline's, so only the base build can vouch for speed.
    None,
}

fn trust(cell: &Cell) -> Trust {
    let mut amounts = cell.checks.iter().filter(|check| check.rule.role == Role::Amount);
    if cell.is_interleaved()
        || amounts.any(|check| check.series.against_baseline().is_some_and(has_moved))
    {
        Trust::None
    } else if cell.pooled.as_ref().is_some_and(|(pooled, _)| pooled.is_base_slow()) {
        Trust::BaseIsSlow
    } else {
        Trust::Full
    }
}

/// The comparison with the baseline, if it makes the series a suspect.
fn suspicion(series: &Series, thresholds: &Thresholds) -> Option<Contrast> {
    let bar = match series.starts.len() {
        // A handful of requests can hide a slowdown as easily as fake one.
        _ if series.is_coarse() => 0.0,
        1 => thresholds.screen,
        _ => thresholds.repeat,
    };
    series.against_baseline().filter(|stored| series.exceeds(*stored, bar))
}

fn without_base(series: &Series, thresholds: &Thresholds) -> CheckState {
    let Some(stored) = suspicion(series, thresholds) else { return CheckState::Clear };
    let starts = series.starts.len();
    if starts >= STARTS_TO_CONFIRM && series.surely_exceeds(stored, thresholds.confirm) {
        CheckState::Confirmed
    } else if starts < MAX_STARTS {
        CheckState::Open(Need::Repeat)
    } else {
        CheckState::Doubtful
    }
}

fn with_base(series: &Series, thresholds: &Thresholds, trust: Trust) -> CheckState {
    let unscreened = || rounds(series, thresholds.confirm + UNSCREENED, MIN_ROUNDS + 1);
    if trust == Trust::None || series.history.is_none() {
        return unscreened();
    }
    if let Some((first, later)) = series.split_at_screen() {
        // The baseline may be stale, so the first round can raise a suspicion of its own. Having
        // raised the baseline's, it has no part in confirming that.
        let bar =
            if first.has_base_outrun_baseline() { thresholds.screen } else { thresholds.confirm };
        let shows = first.against_base().is_none_or(|base| first.exceeds(base, bar));
        let of_base = if shows { unscreened() } else { CheckState::Clear };
        return of_base.max(with_base(&later, thresholds, trust.max(Trust::OnceScreened)));
    }
    let Some(stored) = suspicion(series, thresholds) else {
        // Rounds held for another metric's sake can still show this one up.
        let shown =
            series.against_base().is_some_and(|base| series.exceeds(base, thresholds.repeat));
        return if shown { unscreened() } else { CheckState::Clear };
    };
    let is_plain = stored.runs > 1 && stored.score() > PLAIN;
    let is_screened = is_plain || series.starts.len() >= STARTS_BEFORE_ROUNDS;
    if series.rounds.is_empty() && !is_screened {
        CheckState::Open(Need::Repeat)
    } else if trust == Trust::BaseIsSlow
        || series.is_base_slow()
        || (trust == Trust::OnceScreened && !is_screened)
    {
        unscreened()
    } else {
        rounds(series, thresholds.confirm, MIN_ROUNDS)
    }
}

fn rounds(series: &Series, bar: f64, rounds_to_confirm: usize) -> CheckState {
    let spent = series.rounds.len() >= MAX_ROUNDS;
    let Some(base) = series.against_base().filter(|base| base.runs >= MIN_ROUNDS) else {
        return if spent { CheckState::Doubtful } else { CheckState::Open(Need::Round) };
    };
    let estimate = base.estimate;
    let sought = series.tolerance.max(SOUGHT * estimate.error * (base.runs as f64).sqrt());
    let tolerable = estimate.change + estimate.margin() / 2.0 < series.tolerance;
    if base.runs >= rounds_to_confirm && series.surely_exceeds(base, bar) {
        CheckState::Confirmed
    } else if tolerable || estimate.support_for(sought) < -ODDS_TO_CLEAR.ln() {
        CheckState::Clear
    } else if !spent {
        CheckState::Open(Need::Round)
    } else if series.exceeds(base, bar - LEANING) {
        CheckState::Doubtful
    } else {
        CheckState::Clear
    }
}

/// Output is often sampled, so an amount that moved gets a second look too.
fn amount(series: &Series, means: Confirmation, rounds_begun: usize) -> CheckState {
    if !series.contrast().is_some_and(has_moved) {
        CheckState::Clear
    } else if series.starts.len() == 1 && rounds_begun == 0 {
        CheckState::Open(Need::Repeat)
    } else if means == Confirmation::BaseBuild && rounds_begun < MIN_ROUNDS {
        CheckState::Open(Need::Round)
    } else {
        CheckState::Doubtful
    }
}

pub fn has_moved(contrast: Contrast) -> bool {
    let estimate = contrast.estimate;
    estimate.change.exp_m1().abs() > AMOUNT_TOLERANCE && estimate.score().abs() > AMOUNT_BAR
}

impl Cell<'_> {
    pub fn need(&self) -> Option<Need> {
        self.open_question().filter(|need| self.could_settle(*need))
    }

    /// A measurement that adds nothing to the series that asked for it must not be asked for
    /// without end.
    fn could_settle(&self, need: Need) -> bool {
        let base_is_sound = validity::base_fault(self.evidence).is_none();
        let taken = self.evidence.of_candidate().count().max(self.rounds_begun());
        taken < MAX_MEASUREMENTS && (need != Need::Round || base_is_sound)
    }
}
