//! Lasting steps, slow drift and lone spikes in a series of logarithms.
//!
//! A robust segmentation proposes too many steps and sets the outliers aside. Steps are then
//! removed, the weakest first, until each one left passes a t test that allows for its having
//! been chosen among all positions.

use std::ops::{Range, RangeInclusive};

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::Sample;
use super::line::{Line, Point};

/// A level must hold for this many runs to be a lasting one.
pub const LASTING_RUNS: usize = 3;
/// A slope through fewer runs cannot be told from a step.
const DRIFT_RUNS: usize = 8;
/// No timing repeats better than this, however well some runs agree.
const MIN_NOISE: f64 = 0.005;
/// Smaller steps and drifts are real in any living project, and not worth anyone's time.
const MIN_CHANGE: f64 = 0.03;
/// In standard deviations: a run this far from its level says nothing about the level.
const OUTLIER: f64 = 3.5;
/// An outlier is called a spike from this many standard deviations, and this size, on.
const SPIKE: (f64, f64) = (6.0, 0.10);
/// In variances: what a further level or slope must gain in fit to be considered at all.
const PARAMETER_COST: f64 = 8.0;
/// In variances: positions that fit within this of the best are at least 1/20 as likely.
const PLAUSIBLE: f64 = 6.0;
/// Beyond this many runs, the levels tried lie at least this many standard deviations apart.
const SHORT_SERIES: usize = 64;
const FINEST_LEVEL: f64 = 0.1;

#[derive(Debug, Clone, Default)]
pub struct Course {
    /// They cover the series, in order. A step lies between each two.
    pub stretches: Vec<Stretch>,
    pub spikes: Vec<usize>,
    /// The standard deviation from run to run; unknown in a very short series.
    pub noise: Option<f64>,
}

#[derive(Debug, Clone)]
pub struct Stretch {
    pub runs: Range<usize>,
    /// Where else it may well have begun.
    pub plausible_starts: RangeInclusive<usize>,
    /// The level at its first and last run. They are equal unless it drifts.
    pub first: f64,
    pub last: f64,
}

/// `false_alarms` is the accepted chance of finding a step or a drift in a series that has none.
pub fn course(levels: &[f64], false_alarms: f64) -> Course {
    let Some(sample) = Sample::new(levels.iter().copied()) else { return Course::default() };
    if levels.len() < 2 * LASTING_RUNS {
        let (first, last) = (sample.median(), sample.median());
        let whole = Stretch { runs: 0..levels.len(), plausible_starts: 0..=0, first, last };
        return Course { stretches: vec![whole], ..Course::default() };
    }
    // Setting outliers aside understates the noise, which in simulation costs up to this factor.
    let false_alarms = false_alarms / 2.0;
    // Two thirds of the allowance go to the steps, shared among their possible positions.
    let per_position = false_alarms * 2.0 / 3.0 / levels.len() as f64;
    let mut partition = Partition::propose(levels, per_position);
    while let Some(cut) = partition.weakest_unproven(per_position) {
        partition.cuts.remove(cut);
        partition.settle();
    }
    let stretches = partition.stretches(levels.len(), false_alarms / 3.0);
    let noise = partition.noise().0;
    let is_spike = |stretch: &Stretch, run: usize| {
        (levels[run] - stretch.level_at(run)).abs() > (SPIKE.0 * noise).max(SPIKE.1)
    };
    let spikes = stretches
        .iter()
        .flat_map(|stretch| stretch.runs.clone().filter(move |run| is_spike(stretch, *run)));
    Course { spikes: spikes.collect(), stretches, noise: Some(noise) }
}

impl Stretch {
    pub fn level_at(&self, run: usize) -> f64 {
        let share = (run - self.runs.start) as f64 / (self.runs.len() - 1).max(1) as f64;
        self.first + share * (self.last - self.first)
    }
}

/// The runs that are not outliers, cut into pieces.
struct Partition {
    points: Vec<Point>,
    /// Positions in `points`, from 0 to its length.
    cuts: Vec<usize>,
}

impl Partition {
    fn propose(levels: &[f64], chance: f64) -> Self {
        let noise = rough_noise(levels);
        let near = |(runs, level): (Range<usize>, f64)| -> Vec<Point> {
            let near = runs.filter(|run| (levels[*run] - level).abs() <= OUTLIER * noise);
            near.map(|run| (run as f64, levels[run])).collect()
        };
        let pieces: Vec<_> = robust_pieces(levels, noise).into_iter().map(near).collect();
        // Where outliers are a habit, a few in a row are no new level. One alone is no habit.
        let outliers = levels.len() - pieces.iter().map(Vec::len).sum::<usize>();
        let habit = outliers.saturating_sub(1) as f64 / levels.len() as f64;
        let (mut points, mut cuts) = (Vec::new(), vec![0]);
        for piece in pieces {
            if piece.len() >= LASTING_RUNS && habit.powi(piece.len() as i32) < chance {
                points.extend(piece);
                cuts.push(points.len());
            }
        }
        if points.is_empty() {
            points = levels.iter().enumerate().map(|(run, level)| (run as f64, *level)).collect();
            cuts.push(points.len());
        }
        Self { points, cuts }
    }

    fn pieces(&self) -> impl Iterator<Item = &[Point]> {
        self.cuts.windows(2).map(|ends| &self.points[ends[0]..ends[1]])
    }

    fn around(&self, cut: usize) -> &[Point] {
        &self.points[self.cuts[cut - 1]..self.cuts[cut + 1]]
    }

    /// The standard deviation about the pieces' own lines, and its degrees of freedom.
    fn noise(&self) -> (f64, f64) {
        let (mut squares, mut freedom) = (0.0, 0.0);
        for piece in self.pieces() {
            let sloped = piece.len() >= DRIFT_RUNS;
            let line = Line::through(piece);
            squares += if sloped { line.sloped_squares() } else { line.flat_squares };
            freedom += piece.len() as f64 - if sloped { 2.0 } else { 1.0 };
        }
        ((squares / freedom).sqrt().max(MIN_NOISE), freedom)
    }

    fn weakest_unproven(&self, chance: f64) -> Option<usize> {
        let (noise, freedom) = self.noise();
        let scores = (1..self.cuts.len() - 1).map(|cut| (cut, self.score(cut, noise)));
        let (cut, score) = scores.min_by(|a, b| a.1.total_cmp(&b.1))?;
        (score < bar(chance, freedom)).then_some(cut)
    }

    /// The step in standard errors; 0 if it is too small to matter, or one slope explains it better.
    fn score(&self, cut: usize, noise: f64) -> f64 {
        let both = self.around(cut);
        let (before, after) = both.split_at(self.cuts[cut] - self.cuts[cut - 1]);
        let (old, new) = (Line::through(before), Line::through(after));
        let step = (new.mean - old.mean).abs();
        let split = misfit(old, noise) + misfit(new, noise);
        let is_slope = both.len() >= DRIFT_RUNS && Line::through(both).sloped_squares() < split;
        if step < MIN_CHANGE || is_slope {
            return 0.0;
        }
        // A rough stretch is not judged by the calm of the others.
        let local = (split / (both.len() - 2) as f64).sqrt();
        step / (noise.max(local) * (1.0 / before.len() as f64 + 1.0 / after.len() as f64).sqrt())
    }

    /// Moves each cut to where it fits best between its neighbours.
    fn settle(&mut self) {
        let noise = self.noise().0;
        for cut in 1..self.cuts.len() - 1 {
            let best = self.positions(cut, noise).into_iter().min_by(|a, b| a.1.total_cmp(&b.1));
            self.cuts[cut] = best.map_or(self.cuts[cut], |(position, _)| position);
        }
    }

    /// Each place that a cut could take, with its misfit.
    fn positions(&self, cut: usize, noise: f64) -> Vec<(usize, f64)> {
        let both = self.around(cut);
        let (heads, tails) = (Line::growing(both.iter()), Line::growing(both.iter().rev()));
        let try_at = |at: usize| {
            let misfit = misfit(heads[at], noise) + misfit(tails[both.len() - at], noise);
            (self.cuts[cut - 1] + at, misfit)
        };
        (LASTING_RUNS..=both.len() - LASTING_RUNS).map(try_at).collect()
    }

    /// An outlier between two pieces may belong to either, so it widens the plausible starts.
    fn plausible_starts(&self, cut: usize, noise: f64) -> RangeInclusive<usize> {
        if cut == 0 {
            return 0..=0;
        }
        let positions = self.positions(cut, noise);
        let best = positions.iter().map(|(_, misfit)| *misfit).fold(f64::INFINITY, f64::min);
        let good =
            positions.iter().filter(|(_, misfit)| *misfit <= best + PLAUSIBLE * noise * noise);
        let chosen = self.cuts[cut];
        let (low, high) = good.fold((chosen, chosen), |(l, h), (at, _)| (l.min(*at), h.max(*at)));
        self.points[low - 1].0 as usize + 1..=self.points[high].0 as usize
    }

    fn stretches(&self, length: usize, chance: f64) -> Vec<Stretch> {
        let (noise, freedom) = self.noise();
        let bar = bar(chance / (self.cuts.len() - 1) as f64, freedom);
        let run_at = |cut: usize| match self.cuts[cut] {
            0 => 0,
            position => self.points.get(position).map_or(length, |point| point.0 as usize),
        };
        let stretch = |(cut, piece): (usize, &[Point])| {
            let (line, runs) = (Line::through(piece), run_at(cut)..run_at(cut + 1));
            let ends = (line.at(runs.start as f64), line.at((runs.end - 1) as f64));
            let local = (line.sloped_squares() / (piece.len() - 2) as f64).sqrt();
            let drifts = piece.len() >= DRIFT_RUNS
                && (ends.1 - ends.0).abs() >= MIN_CHANGE
                && line.explained().sqrt() / noise.max(local) > bar;
            let (first, last) = if drifts { ends } else { (line.mean, line.mean) };
            Stretch { runs, plausible_starts: self.plausible_starts(cut, noise), first, last }
        };
        self.pieces().enumerate().map(stretch).collect()
    }
}

/// The squares left by a level, or by a slope where that is worth its cost.
fn misfit(line: Line, noise: f64) -> f64 {
    let sloped = line.sloped_squares() + PARAMETER_COST * noise * noise;
    if line.count >= DRIFT_RUNS { line.flat_squares.min(sloped) } else { line.flat_squares }
}

/// The t value that is exceeded, on either side, with this chance.
fn bar(chance: f64, freedom: f64) -> f64 {
    StudentsT::new(0.0, 1.0, freedom).map_or(f64::INFINITY, |t| -t.inverse_cdf(chance / 2.0))
}

/// From the differences between neighbours, of which a step spoils one and a spike two.
fn rough_noise(levels: &[f64]) -> f64 {
    let gaps = levels.windows(2).map(|pair| (pair[1] - pair[0]).abs() / std::f64::consts::SQRT_2);
    let Some(gaps) = Sample::new(gaps) else { return MIN_NOISE };
    // For normal noise the median gap is 0.6745 deviations.
    let limit = OUTLIER * (gaps.median() / 0.6745).max(MIN_NOISE);
    let squares = gaps.sorted().iter().filter(|gap| **gap <= limit).map(|gap| gap * gap);
    Sample::new(squares).map_or(0.0, |squares| squares.mean().sqrt()).max(MIN_NOISE)
}

/// The cheapest cover by constant levels, when no run can cost more than an outlier does.
fn robust_pieces(levels: &[f64], noise: f64) -> Vec<(Range<usize>, f64)> {
    let loss =
        |run: usize, level: f64| ((levels[run] - level) / noise).powi(2).min(OUTLIER.powi(2));
    // By length: the cost of the best cover of that many runs, and its last piece's start and level.
    let mut covers = vec![(f64::INFINITY, 0, 0.0); levels.len() + 1];
    covers[0].0 = 0.0;
    // By level: the best cover so far that ends on it.
    let tried = levels_to_try(levels, noise);
    let mut open: Vec<_> = tried.into_iter().map(|level| (f64::INFINITY, 0, level)).collect();
    for end in LASTING_RUNS..=levels.len() {
        let start = end - LASTING_RUNS;
        for cover in &mut open {
            let level = cover.2;
            let own: f64 = (start..end).map(|run| loss(run, level)).sum();
            let anew = covers[start].0 + PARAMETER_COST + own;
            cover.0 += loss(end - 1, level);
            if anew < cover.0 {
                *cover = (anew, start, level);
            }
            if cover.0 < covers[end].0 {
                covers[end] = *cover;
            }
        }
    }
    let (mut pieces, mut end) = (Vec::new(), levels.len());
    while end > 0 {
        let (_, start, level) = covers[end];
        pieces.push((start..end, level));
        end = start;
    }
    pieces.reverse();
    pieces
}

/// Every value of a short series. A long one has many that are all but equal, and trying each of
/// them would cost the square of its length.
fn levels_to_try(levels: &[f64], noise: f64) -> Vec<f64> {
    let mut tried = levels.to_vec();
    if levels.len() > SHORT_SERIES {
        tried.sort_by(f64::total_cmp);
        tried.dedup_by(|next, kept| *next - *kept < FINEST_LEVEL * noise);
    }
    tried
}

#[cfg(test)]
mod tests;
