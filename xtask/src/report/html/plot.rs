//! The scale, the axes and the marks that every chart is drawn with.

use maud::{Markup, html};

use crate::console::one_line;

const WIDTH: f64 = 340.0;
const HEIGHT: f64 = 200.0;
const LEFT: f64 = 50.0;
const RIGHT: f64 = 18.0;
const TOP: f64 = 22.0;
const BOTTOM: f64 = 38.0;

pub type Place = (f64, f64);

/// Values to positions in a drawing. What lies outside is put at the edge.
#[derive(Debug, Clone, Copy)]
pub struct Scale {
    pub values: (f64, f64),
    pub positions: (f64, f64),
}

impl Scale {
    pub fn at(self, value: f64) -> f64 {
        let share = (value - self.values.0) / (self.values.1 - self.values.0);
        let share = if share.is_nan() { 0.5 } else { share.clamp(0.0, 1.0) };
        tenths(self.positions.0 + share * (self.positions.1 - self.positions.0))
    }
}

pub fn tenths(position: f64) -> f64 {
    (position * 10.0).round() / 10.0
}

pub struct Axis {
    pub title: String,
    pub span: (f64, f64),
    pub ticks: Vec<(f64, String)>,
}

impl Axis {
    pub fn from_zero(title: &str, values: impl IntoIterator<Item = f64>) -> Self {
        Self::covering(title, 0.0, values.into_iter().fold(0.0, f64::max))
    }

    /// From a round number to a round number, in at most six steps.
    pub fn covering(title: &str, low: f64, high: f64) -> Self {
        let (low, high) =
            if (high - low).is_normal() && high > low { (low, high) } else { (0.0, 1.0) };
        let rough = (high - low) / 5.0;
        let power = 10_f64.powf(rough.log10().floor());
        let mut steps = [1.0, 2.0, 5.0].into_iter().map(|factor| factor * power);
        let step = steps.find(|step| *step >= rough).unwrap_or(10.0 * power);
        let (first, last) = ((low / step).floor(), (high / step).ceil());
        let decimals = (-step.log10().floor()).clamp(0.0, 9.0) as usize;
        let tick = |index: u8| {
            let value = (first + f64::from(index)) * step;
            let label = match step >= 5000.0 && value != 0.0 {
                true => format!("{:.0}k", value / 1000.0),
                false => format!("{value:.decimals$}"),
            };
            (value, label)
        };
        let ticks = (0..=(last - first) as u8).map(tick).collect();
        Self { title: title.to_owned(), span: (first * step, last * step), ticks }
    }
}

pub struct Plot {
    pub x: Scale,
    pub y: Scale,
    axes: (Axis, Axis),
}

impl Plot {
    pub fn new(x: Axis, y: Axis) -> Self {
        Self::indented(x, y, LEFT)
    }

    /// With `left` of room for the vertical axis' labels.
    pub fn indented(x: Axis, y: Axis, left: f64) -> Self {
        Self {
            x: Scale { values: x.span, positions: (left, WIDTH - RIGHT) },
            y: Scale { values: y.span, positions: (HEIGHT - BOTTOM, TOP) },
            axes: (x, y),
        }
    }

    pub fn at(&self, (x, y): Place) -> Place {
        (self.x.at(x), self.y.at(y))
    }

    pub fn line(&self, class: &str, through: impl IntoIterator<Item = Place>) -> Markup {
        let mut places: Vec<Place> = through.into_iter().map(|point| self.at(point)).collect();
        places.dedup();
        let points: Vec<String> = places.iter().map(|(x, y)| format!("{x},{y}")).collect();
        html! { polyline.(class) points=(points.join(" ")) {} }
    }

    /// At least a hair wide, so that nothing real is invisible.
    pub fn area(&self, class: &str, corner: Place, opposite: Place) -> Markup {
        let ((x1, y1), (x2, y2)) = (self.at(corner), self.at(opposite));
        let (width, height) = (tenths((x2 - x1).abs()).max(0.5), tenths((y2 - y1).abs()));
        html! { rect.(class) x=(x1.min(x2)) y=(y1.min(y2)) width=(width) height=(height) {} }
    }

    /// The chart, with its title above and its key and remark below.
    pub fn figure(&self, title: &str, content: Markup, key: Markup, remark: &str) -> Markup {
        let title = one_line(title);
        html! {
            figure {
                h4 { (title) }
                svg.chart viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } role="img" aria-label=(title) {
                    (self.frame()) (content)
                }
                figcaption { div.key { (key) } (one_line(remark)) }
            }
        }
    }

    fn frame(&self) -> Markup {
        let ((left, right), (bottom, top)) = (self.x.positions, self.y.positions);
        let (x, y) = &self.axes;
        html! {
            @for (value, label) in &x.ticks {
                @let at = self.x.at(*value);
                path.grid d={ "M" (at) " " (top) "V" (bottom + 4.0) } {}
                text.middle x=(at) y=(bottom + 16.0) { (one_line(label)) }
            }
            @for (value, label) in &y.ticks {
                @let at = self.y.at(*value);
                @if !y.title.is_empty() { path.grid d={ "M" (left) " " (at) "H" (right) } {} }
                text.end x=(left - 7.0) y=(tenths(at + 4.0)) { (one_line(label)) }
            }
            path.axis d={ "M" (left) " " (top) "V" (bottom) "H" (right) } {}
            text.middle x=(left.midpoint(right)) y=(HEIGHT - 5.0) { (one_line(&x.title)) }
            text x="2" y="10" { (one_line(&y.title)) }
        }
    }
}

#[derive(Clone, Copy)]
pub enum Shape {
    Dot,
    Diamond,
    Triangle,
    Cross,
}

/// `hint` shows under the pointer.
pub fn mark(shape: Shape, class: &str, (x, y): Place, hint: &str) -> Markup {
    let outline = match shape {
        Shape::Dot => "m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0",
        Shape::Diamond => "m0-4.5l4.5 4.5l-4.5 4.5l-4.5-4.5z",
        Shape::Triangle => "m0-5l5 9h-10z",
        Shape::Cross => "m-4-4l8 8m0-8l-8 8",
    };
    html! {
        path.mark.(class) d={ "M" (x) " " (y) (outline) } {
            @if !hint.is_empty() { title { (one_line(hint)) } }
        }
    }
}

pub fn mark_key(shape: Shape, class: &str, label: &str) -> Markup {
    key(mark(shape, class, (10.0, 6.0), ""), label)
}

pub fn line_key(class: &str, label: &str) -> Markup {
    key(html! { polyline.(class) points="0,6 20,6" {} }, label)
}

pub fn area_key(class: &str, label: &str) -> Markup {
    key(html! { rect.(class) x="2" y="1" width="16" height="10" {} }, label)
}

fn key(sample: Markup, label: &str) -> Markup {
    html! { span { svg viewBox="0 0 20 12" aria-hidden="true" { (sample) } (label) } }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: &Axis) -> Vec<&str> {
        axis.ticks.iter().map(|(_, label)| label.as_str()).collect()
    }

    #[test]
    fn axes_end_on_round_numbers_around_the_data() {
        assert_eq!(labels(&Axis::from_zero("", [276.0, 80.0])), ["0", "100", "200", "300"]);
        assert_eq!(labels(&Axis::covering("", 0.81, 1.13)), ["0.8", "0.9", "1.0", "1.1", "1.2"]);
        assert_eq!(labels(&Axis::from_zero("", [26_000.0])), ["0", "10k", "20k", "30k"]);
        for high in [0.0, f64::NAN, f64::INFINITY] {
            assert_eq!(Axis::from_zero("", [high]).span, (0.0, 1.0));
        }
    }

    #[test]
    fn values_land_in_proportion_and_inside_the_frame() {
        let plot = Plot::new(Axis::from_zero("", [100.0]), Axis::from_zero("", [10.0]));
        assert_eq!(plot.at((0.0, 0.0)), (50.0, 162.0));
        assert_eq!(plot.at((25.0, 5.0)), (118.0, 92.0));
        assert_eq!(plot.at((1e9, f64::INFINITY)), (322.0, 22.0));
        assert_eq!(plot.at((-1.0, f64::NAN)), (50.0, 92.0));
    }
}
