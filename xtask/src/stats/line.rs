//! A straight line through points, by least squares.

pub type Point = (f64, f64);

pub struct Line {
    pub mean: f64,
    /// The squares about the mean alone.
    pub flat_squares: f64,
    centre: f64,
    spread: f64,
    slope: f64,
}

impl Line {
    /// Takes at least two points, at different places.
    pub fn through(points: &[Point]) -> Self {
        let count = points.len() as f64;
        let (xs, ys) = points.iter().fold((0.0, 0.0), |(xs, ys), (x, y)| (xs + x, ys + y));
        let (centre, mean) = (xs / count, ys / count);
        let (mut spread, mut product, mut flat_squares) = (0.0, 0.0, 0.0);
        for (x, y) in points {
            spread += (x - centre) * (x - centre);
            product += (x - centre) * (y - mean);
            flat_squares += (y - mean) * (y - mean);
        }
        Self { mean, flat_squares, centre, spread, slope: product / spread }
    }

    pub fn at(&self, x: f64) -> f64 {
        self.mean + self.slope * (x - self.centre)
    }

    /// The squares that the slope accounts for.
    pub fn explained(&self) -> f64 {
        self.slope * self.slope * self.spread
    }

    pub fn sloped_squares(&self) -> f64 {
        (self.flat_squares - self.explained()).max(0.0)
    }
}
