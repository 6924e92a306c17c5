//! Draws cost against the solved share, as SVG. All of its text is numbers and policy names.

use crate::{Summary, Sweep};

const WIDTH: f64 = 760.0;
const HEIGHT: f64 = 460.0;
const LEFT: f64 = 70.0;
const RIGHT: f64 = 590.0;
const TOP: f64 = 50.0;
const BOTTOM: f64 = 400.0;

const CURVE: &str = "#0072b2";
const MARKERS: [&str; 7] = [
    CURVE, "#e69f00", "#cc79a7", "#009e73", "#56b4e9", "#d55e00", "#000000",
];

/// Maps figures onto the pixels between `from` and `to`.
struct Axis {
    low: f64,
    step: f64,
    steps: u32,
    from: f64,
    to: f64,
}

impl Axis {
    /// An axis with round ticks that covers `low..=high`.
    fn covering(low: f64, high: f64, from: f64, to: f64) -> Self {
        let span = if high > low { high - low } else { 1.0 };
        let magnitude = 10_f64.powf((span / 6.0).log10().floor());
        let mut steps = [1.0, 2.0, 5.0].into_iter().map(|digit| digit * magnitude);
        let step = steps
            .find(|step| span / step <= 6.0)
            .unwrap_or(10.0 * magnitude);
        let low = (low / step).floor() * step;
        let steps = (((high - low) / step).ceil() as u32).max(1);
        Self {
            low,
            step,
            steps,
            from,
            to,
        }
    }

    fn pixel(&self, figure: f64) -> f64 {
        let share = (figure - self.low) / (self.step * f64::from(self.steps));
        self.from + share * (self.to - self.from)
    }

    /// Each tick's pixel and label.
    fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        let decimals = (-self.step.log10().floor()).max(0.0) as usize;
        let figures = (0..=self.steps).map(|tick| self.low + self.step * f64::from(tick));
        figures.map(move |figure| (self.pixel(figure), format!("{figure:.decimals$}")))
    }
}

struct Plot {
    cost: Axis,
    percent: Axis,
    parts: Vec<String>,
}

/// The policies as dots with error bars, and the sweep as a line labelled with its values.
pub fn chart(policies: &[Summary], sweep: &Sweep) -> String {
    let swept = sweep.points.iter().map(|point| &point.summary);
    let mut plot = Plot::around(policies.iter().chain(swept));
    plot.draw_axes();
    plot.draw_sweep(sweep);
    for ((summary, colour), row) in policies.iter().zip(MARKERS).zip(0_u32..) {
        plot.draw_policy(summary, colour, TOP + 10.0 + 22.0 * f64::from(row));
    }
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {WIDTH} {HEIGHT}\" \
         font-family=\"sans-serif\" font-size=\"12\">\n\
         <title>Cost against solved share</title>\n\
         <rect width=\"{WIDTH}\" height=\"{HEIGHT}\" fill=\"#fff\"/>\n{}\n</svg>\n",
        plot.parts.join("\n")
    )
}

/// The ends of the error bar on the solved share, in percent.
fn solved_range(summary: &Summary) -> (f64, f64) {
    let (mean, margin) = (summary.solved.mean, summary.solved.margin);
    (
        100.0 * (mean - margin).max(0.0),
        100.0 * (mean + margin).min(1.0),
    )
}

impl Plot {
    fn around<'a>(summaries: impl Iterator<Item = &'a Summary>) -> Self {
        let (mut dearest, mut low, mut high) = (0.0_f64, 100.0_f64, 0.0_f64);
        for summary in summaries {
            let (least, most) = solved_range(summary);
            dearest = dearest.max(summary.cost_per_task.mean);
            (low, high) = (low.min(least), high.max(most));
        }
        Self {
            cost: Axis::covering(0.0, dearest, LEFT, RIGHT),
            percent: Axis::covering(low.min(99.0), high, BOTTOM, TOP),
            parts: Vec::new(),
        }
    }

    fn place(&self, summary: &Summary) -> (f64, f64) {
        (
            self.cost.pixel(summary.cost_per_task.mean),
            self.percent.pixel(100.0 * summary.solved.mean),
        )
    }

    fn draw_axes(&mut self) {
        for (x, label) in self.cost.ticks().collect::<Vec<_>>() {
            self.line((x, TOP), (x, BOTTOM), "#e4e4e4");
            self.text((x, BOTTOM + 18.0), "middle", "#444", &format!("${label}"));
        }
        for (y, label) in self.percent.ticks().collect::<Vec<_>>() {
            self.line((LEFT, y), (RIGHT, y), "#e4e4e4");
            self.text((LEFT - 8.0, y + 4.0), "end", "#444", &format!("{label}%"));
        }
        let middle = f64::midpoint(LEFT, RIGHT);
        self.text((middle, BOTTOM + 42.0), "middle", "#000", "Cost per task");
        let heading =
            "Tasks solved. The line is the learned rule at each value; bars are 95% intervals.";
        self.text((LEFT, TOP - 20.0), "start", "#000", heading);
    }

    fn draw_sweep(&mut self, sweep: &Sweep) {
        let mut previous: Option<(f64, f64)> = None;
        let mut labelled = (f64::MIN, f64::MIN);
        for point in &sweep.points {
            let (x, y) = self.place(&point.summary);
            if let Some(previous) = previous.replace((x, y)) {
                self.line(previous, (x, y), CURVE);
            }
            self.dot((x, y), 2.5, CURVE);
            if (x - labelled.0).abs() > 45.0 || (y - labelled.1).abs() > 14.0 {
                self.text(
                    (x + 5.0, y + 14.0),
                    "start",
                    CURVE,
                    &point.value.to_string(),
                );
                labelled = (x, y);
            }
        }
    }

    fn draw_policy(&mut self, summary: &Summary, colour: &str, legend_y: f64) {
        let (x, y) = self.place(summary);
        let (least, most) = solved_range(summary);
        let (bottom, top) = (self.percent.pixel(least), self.percent.pixel(most));
        self.line((x, bottom), (x, top), colour);
        self.dot((x, y), 5.0, colour);
        self.dot((RIGHT + 30.0, legend_y), 5.0, colour);
        self.text(
            (RIGHT + 42.0, legend_y + 4.0),
            "start",
            "#000",
            summary.policy.name(),
        );
    }

    fn line(&mut self, (x1, y1): (f64, f64), (x2, y2): (f64, f64), colour: &str) {
        self.parts.push(format!(
            r#"<line x1="{x1:.1}" y1="{y1:.1}" x2="{x2:.1}" y2="{y2:.1}" stroke="{colour}"/>"#
        ));
    }

    fn dot(&mut self, (x, y): (f64, f64), radius: f64, colour: &str) {
        self.parts.push(format!(
            r#"<circle cx="{x:.1}" cy="{y:.1}" r="{radius}" fill="{colour}"/>"#
        ));
    }

    fn text(&mut self, (x, y): (f64, f64), anchor: &str, colour: &str, text: &str) {
        self.parts.push(format!(
            r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}" fill="{colour}">{text}</text>"#
        ));
    }
}
