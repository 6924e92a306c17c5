//! Charts as inline SVG. Their shapes are attributes, since the policy allows no inline style.

use maud::{Markup, html};

const WIDTH: f64 = 300.0;
const HEIGHT: f64 = 60.0;
/// Keeps a line at the top or the bottom from being half cut off.
const MARGIN: f64 = 2.0;

/// A line over an area. Each point is a place from 0 (left) to 1, and a value. The scale always
/// includes zero and `top`.
pub fn area(points: &[(f64, f64)], top: f64, description: &str) -> Markup {
    let values = || points.iter().map(|point| point.1);
    let (low, high) = (values().fold(0.0, f64::min), values().fold(top, f64::max));
    let range = if high > low { high - low } else { 1.0 };
    let y = |value: f64| MARGIN + (HEIGHT - 2.0 * MARGIN) * (1.0 - (value - low) / range);
    let corner = |&(place, value): &(f64, f64)| format!("{:.1},{:.1} ", place * WIDTH, y(value));
    let line: String = points.iter().map(corner).collect();
    let ends = [points.last(), points.first()].into_iter().flatten();
    let floor: String = ends.map(|end| corner(&(end.0, 0.0))).collect();
    html! {
        svg.chart viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } preserveAspectRatio="none" role="img" aria-label=(description) {
            line x1="0" x2=(WIDTH) y1=(y(0.0)) y2=(y(0.0)) {}
            polygon points={ (line) (floor) } {}
            polyline points=(line) {}
        }
    }
}

/// A bar of parts, each a class and an amount, out of `whole`. The figures must stand beside it.
pub fn bar(parts: &[(&str, f64)], whole: f64) -> Markup {
    let mut left = 0.0;
    let placed = parts.iter().filter(|_| whole > 0.0).map(|&(class, part)| {
        let width = 100.0 * part.max(0.0) / whole;
        left += width;
        (class, left - width, width)
    });
    html! {
        svg.bar aria-hidden="true" {
            @for (class, left, width) in placed {
                rect class=(class) x={ (format!("{left:.1}")) "%" } width={ (format!("{width:.1}")) "%" } height="100%" {}
            }
        }
    }
}
