//! The three weights of the award rule, as sliders.

use maud::{Markup, html};
use serde::Deserialize;
use tenderbus_core::award::PRESETS;
use tenderbus_formats::Field;
use tenderbus_proto::Weights;

use crate::error::Result;

/// The top of a slider, unless its weight is already higher.
const TOP: f64 = 10.0;
/// Keeps every score finite.
const MOST: f64 = 1e9;

/// The sliders as a form sends them.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Sliders {
    alpha: String,
    beta: String,
    gamma: String,
}

impl Sliders {
    /// The weights that are set, and those of `usual` for the rest.
    pub fn read(&self, usual: Weights) -> Result<Weights> {
        let weight = |name, text: &str, usual| {
            let field = Field::plain(name, text);
            match field.is_absent() {
                true => Ok(usual),
                false => match field.number()? {
                    weight @ 0.0..=MOST => Ok(weight),
                    _ => Err(field.fault("is not a weight from 0 to a billion")),
                },
            }
        };
        Ok(Weights {
            alpha: weight("alpha", &self.alpha, usual.alpha)?,
            beta: weight("beta", &self.beta, usual.beta)?,
            gamma: weight("gamma", &self.gamma, usual.gamma)?,
        })
    }
}

pub fn sliders(weights: Weights) -> Markup {
    let Weights { alpha, beta, gamma } = weights;
    let all = [
        ("alpha", "Quality", alpha),
        ("beta", "Price", beta),
        ("gamma", "Speed", gamma),
    ];
    html! {
        div.sliders {
            @for (name, label, weight) in all {
                div.slider {
                    label for=(name) { (label) }
                    output for=(name) { (weight) }
                    input #(name) name=(name) type="range" min="0" max=(TOP.max(weight)) step="0.1" value=(weight);
                }
            }
            div.segments.scripted role="group" aria-label="Preset weights" {
                @for (name, it) in PRESETS {
                    button type="button" aria-pressed=(it == weights) data-weights={ (it.alpha) " " (it.beta) " " (it.gamma) } { (name) }
                }
            }
        }
    }
}
