//! A straight line through points, by least squares.

pub type Point = (f64, f64);

#[derive(Clone, Copy, Default)]
pub struct Line {
    pub count: usize,
    pub mean: f64,
    /// The squares about the mean alone.
    pub flat_squares: f64,
    centre: f64,
    spread: f64,
    product: f64,
}

impl Line {
    /// It has a slope only with two points or more, at different places.
    pub fn through(points: &[Point]) -> Self {
        points.iter().fold(Self::default(), Self::with)
    }

    /// The lines through none of the points, the first, the first two, and so on to all.
    pub fn growing<'a>(points: impl Iterator<Item = &'a Point>) -> Vec<Self> {
        let mut lines = vec![Self::default()];
        for point in points {
            lines.push(lines[lines.len() - 1].with(point));
        }
        lines
    }

    /// Welford's update, which loses no precision to large sums.
    fn with(mut self, (x, y): &Point) -> Self {
        let (across, up) = (x - self.centre, y - self.mean);
        self.count += 1;
        self.centre += across / self.count as f64;
        self.mean += up / self.count as f64;
        self.spread += across * (x - self.centre);
        self.product += across * (y - self.mean);
        self.flat_squares += up * (y - self.mean);
        self
    }

    pub fn at(&self, x: f64) -> f64 {
        self.mean + self.product / self.spread * (x - self.centre)
    }

    /// The squares that the slope accounts for.
    pub fn explained(&self) -> f64 {
        self.product * self.product / self.spread
    }

    pub fn sloped_squares(&self) -> f64 {
        (self.flat_squares - self.explained()).max(0.0)
    }
}
