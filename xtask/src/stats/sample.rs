//! Summaries of a set of numbers, by the formulas of `vllm bench serve`.

/// At least one finite number, sorted.
#[derive(Debug, Clone)]
pub struct Sample(Vec<f64>);

/// Of the values that are finite, if there are any.
pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    Sample::new(values).map(|sample| sample.median())
}

impl Sample {
    /// `None` when no value is finite: nothing measured has no summary, rather than a zero.
    pub fn new(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut values: Vec<f64> = values.into_iter().filter(|v| v.is_finite()).collect();
        values.sort_unstable_by(f64::total_cmp);
        (!values.is_empty()).then_some(Self(values))
    }

    pub fn sorted(&self) -> &[f64] {
        &self.0
    }

    pub fn min(&self) -> f64 {
        self.0[0]
    }

    pub fn max(&self) -> f64 {
        self.0[self.0.len() - 1]
    }

    pub fn sum(&self) -> f64 {
        self.0.iter().sum()
    }

    pub fn mean(&self) -> f64 {
        self.sum() / self.0.len() as f64
    }

    pub fn median(&self) -> f64 {
        self.percentile(50.0)
    }

    /// Divides by n, as NumPy and therefore upstream do.
    pub fn population_std(&self) -> f64 {
        let mean = self.mean();
        let squares: f64 = self.0.iter().map(|value| (value - mean).powi(2)).sum();
        (squares / self.0.len() as f64).sqrt()
    }

    /// Interpolates linearly at rank (n − 1)·p/100.
    pub fn percentile(&self, p: f64) -> f64 {
        let rank = (self.0.len() - 1) as f64 * p.clamp(0.0, 100.0) / 100.0;
        let (below, above) = (self.0[rank.floor() as usize], self.0[rank.ceil() as usize]);
        below + (above - below) * rank.fract()
    }
}

#[cfg(test)]
mod tests {
    use super::Sample;

    #[test]
    fn summaries_match_numpy() {
        let sample = Sample::new([40.0, 10.0, 30.0, 20.0]).unwrap();
        assert_eq!((sample.min(), sample.max()), (10.0, 40.0));
        assert_eq!((sample.mean(), sample.median()), (25.0, 25.0));
        assert!((sample.percentile(99.0) - 39.7).abs() < 1e-9);
        assert!((sample.population_std() - 125f64.sqrt()).abs() < 1e-9);
    }

    #[test]
    fn nothing_finite_has_no_summary() {
        assert!(Sample::new([]).is_none());
        assert!(Sample::new([f64::NAN, f64::INFINITY]).is_none());
    }
}
