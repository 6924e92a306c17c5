//! Figures: several runs of a measure, and how they are printed.

use std::collections::BTreeMap;
use std::time::Instant;

use crate::Outcome;

pub const RUNS: usize = 3;

/// The runs of several measures. Taking them in turns spreads the machine's moods over all.
#[derive(Default)]
pub struct Figures(BTreeMap<&'static str, Vec<f64>>);

impl Figures {
    pub fn add(&mut self, name: &'static str, run: f64) {
        let runs = self.0.entry(name).or_default();
        runs.push(run);
        runs.sort_by(f64::total_cmp);
    }

    pub fn median(&self, name: &str) -> f64 {
        let middle = |runs: &Vec<f64>| runs.get(runs.len() / 2).copied();
        self.0.get(name).and_then(middle).unwrap_or(f64::NAN)
    }

    /// Prints the median and the range.
    pub fn show(&self, name: &str) {
        println!("{}", self.line(name));
    }

    /// The same, and the median as a multiple of another's.
    pub fn show_against(&self, name: &str, other: &str) {
        let ratio = self.median(name) / self.median(other);
        println!("{:<92}{ratio:>7.2} x {other}", self.line(name));
    }

    fn line(&self, name: &str) -> String {
        let runs = self.0.get(name).map_or(&[][..], Vec::as_slice);
        let ends = [runs.first(), runs.last()].map(|end| end.map(|&it| rounded(it)));
        let [lowest, highest] = ends.map(Option::unwrap_or_default);
        let median = rounded(self.median(name));
        format!("{name:<56}{median:>10}  ({lowest} to {highest})")
    }
}

/// The median of several runs.
pub async fn median(measure: impl AsyncFn() -> Outcome<f64>) -> Outcome<f64> {
    let mut figures = Figures::default();
    for _ in 0..RUNS {
        figures.add("", measure().await?);
    }
    Ok(figures.median(""))
}

pub fn rounded(figure: f64) -> String {
    let decimals = if figure < 100.0 { 2 } else { 0 };
    format!("{figure:.decimals$}")
}

pub fn milliseconds_since(started: Instant) -> f64 {
    started.elapsed().as_secs_f64() * 1e3
}

pub fn rate_since(started: Instant, count: usize) -> f64 {
    count as f64 / started.elapsed().as_secs_f64()
}
