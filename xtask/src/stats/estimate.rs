//! A variance that is learnt as runs come in, and a difference with its uncertainty.

use std::ops::Add;

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

/// Far outside this, which a stored file may be, `statrs` never finds a quantile. At the top, t is
/// already the normal distribution to four digits.
const FREEDOM: (f64, f64) = (0.5, 1e4);

/// Evidence about a variance. Adding two pools them.
#[derive(Debug, Clone, Copy, Default)]
pub struct Scatter {
    squares: f64,
    /// Degrees of freedom.
    pub freedom: f64,
}

impl Scatter {
    /// The scatter of `values` about their own mean.
    pub fn of(values: &[f64]) -> Self {
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count;
        let squares = values.iter().map(|value| (value - mean).powi(2)).sum();
        Self { squares, freedom: (count - 1.0).max(0.0) }
    }

    /// A belief in a standard deviation, worth as much as `freedom` further runs.
    pub fn assumed(deviation: f64, freedom: f64) -> Self {
        Self { squares: deviation.powi(2) * freedom, freedom }
    }

    pub fn deviation(self) -> f64 {
        (self.squares / self.freedom).sqrt()
    }
}

impl Add for Scatter {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { squares: self.squares + other.squares, freedom: self.freedom + other.freedom }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Estimate {
    pub change: f64,
    /// The standard error of `change`.
    pub error: f64,
    /// The degrees of freedom behind `error`.
    pub freedom: f64,
}

impl Estimate {
    /// The change, in standard errors.
    pub fn score(self) -> f64 {
        self.change / self.error
    }

    /// The score that would be as rare if the error were known exactly: Student's t turned into a
    /// normal deviate.
    pub fn surprise(self) -> f64 {
        let score = self.score();
        let Some(student) = self.student().filter(|_| score.is_finite()) else { return score };
        -score.signum() * Normal::standard().inverse_cdf(student.cdf(-score.abs()))
    }

    /// Half the width of the 95% interval.
    pub fn margin(self) -> f64 {
        self.student().map_or(f64::INFINITY, |student| student.inverse_cdf(0.975)) * self.error
    }

    /// What the true change is most likely below. The 4% of doubt leaves room for looking again
    /// after each measurement.
    pub fn upper_bound(self) -> f64 {
        let reach = self.student().map_or(f64::INFINITY, |student| student.inverse_cdf(0.96));
        self.change + reach * self.error
    }

    fn student(self) -> Option<StudentsT> {
        let freedom = self.freedom.clamp(FREEDOM.0, FREEDOM.1);
        StudentsT::new(0.0, 1.0, freedom).ok().filter(|_| self.freedom > 0.0)
    }

    /// The log likelihood ratio of a true change of `size` to none, as in Wald's sequential test.
    pub fn support_for(self, size: f64) -> f64 {
        size * (self.change - size / 2.0) / self.error.powi(2)
    }
}

#[cfg(test)]
mod tests {
    use super::{Estimate, Scatter};

    #[test]
    fn scatter_pools_by_degrees_of_freedom() {
        let seen = Scatter::of(&[1.0, 2.0, 3.0]);
        assert_eq!(seen.deviation(), 1.0);
        assert_eq!((seen + Scatter::assumed(7.0, 2.0)).deviation(), 5.0);
        assert_eq!((seen + Scatter::of(&[9.0]) + Scatter::of(&[])).deviation(), 1.0);
    }

    #[test]
    fn any_freedom_has_a_margin() {
        let margin = |freedom| Estimate { change: 0.0, error: 1.0, freedom }.margin();
        for freedom in [u32::MAX.into(), 1e308, f64::INFINITY] {
            assert!((margin(freedom) - 1.96).abs() < 0.001, "{freedom}");
        }
        for freedom in [1e-300, 0.0, -1.0, f64::NAN] {
            assert!(margin(freedom) > 100.0, "{freedom}");
        }
    }

    #[test]
    fn margins_and_surprises_follow_students_t() {
        for (freedom, t) in [(2.0, 4.303), (3.0, 3.182), (5.0, 2.571), (19.0, 2.093)] {
            let margin = Estimate { change: 0.0, error: 1.0, freedom }.margin();
            assert!((margin / t - 1.0).abs() < 0.001, "{freedom}: {margin}");
            let surprise = Estimate { change: t, error: 1.0, freedom }.surprise();
            assert!((surprise - 1.96).abs() < 0.001, "{freedom}: {surprise}");
        }
    }
}
