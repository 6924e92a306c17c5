//! What an attempt is expected to cost, and the most that it can.

use tenderbus_proto::{Attachment, Money, Profile, Relay, Tariff, Task, TaskSpec};

/// About right for English and code. No tokenizer makes more than one token of a byte.
const BYTES_PER_TOKEN: u64 = 4;
/// What a chat template and the bidder's own instructions add to a prompt, at most.
const FRAMING_TOKENS: u64 = 64;
const INSTRUCTION_BYTES: u64 = 512;
/// The output that a quote assumes. Reputation corrects it by what the agent really bills.
const EXPECTED_OUTPUT_TOKENS: u64 = 500;
/// The cap for a metered agent that states none.
const DEFAULT_OUTPUT_TOKENS: u32 = 8_192;
/// A cap below this would buy nothing but a cut-off answer.
const LEAST_OUTPUT_TOKENS: u64 = 32;

/// An image, or a page of a PDF.
const PAGE: Size = Size {
    tokens: 1_000,
    bound: 4_000,
};

/// The size of what an agent has to read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    /// In tokens, as expected.
    pub tokens: u64,
    /// In tokens, at most.
    pub bound: u64,
}

impl Size {
    /// The prompt, attachments and schema of a task.
    pub fn of(spec: &TaskSpec) -> Self {
        let files = spec.files.iter().map(Self::of_file);
        let schema = Self::of_aside(spec.reply_schema().len() as u64);
        let relayed = spec.relay.as_deref().map(Self::of_relay);
        files.chain(relayed).fold(
            Self::of_text(spec.prompt.size()) + schema,
            std::ops::Add::add,
        )
    }

    /// All that the next attempt at a task is given.
    pub(super) fn of_next_attempt(task: &Task) -> Self {
        let revision = task.revision_request().map_or(0, |request| {
            let handed_in = task.output.iter().chain(task.diff.as_deref());
            request.size() + handed_in.map(|body| body.size()).sum::<u64>()
        });
        let note = task.previous_note().len() as u64;
        Self::of(&task.spec) + Self::of_aside(note) + Self::of_aside(revision)
    }

    /// A text of that many bytes.
    pub fn of_text(bytes: u64) -> Self {
        Self {
            tokens: bytes.div_ceil(BYTES_PER_TOKEN),
            bound: bytes,
        }
    }

    /// Text that the bidder wraps in an instruction of its own.
    fn of_aside(bytes: u64) -> Self {
        let wrapping = if bytes > 0 { INSTRUCTION_BYTES } else { 0 };
        Self {
            bound: bytes + wrapping,
            ..Self::of_text(bytes)
        }
    }

    /// Providers count images and pages each in their own way, so those are rough, and what is
    /// billed beyond them shows as an overrun.
    fn of_file(file: &Attachment) -> Self {
        const PDF_BYTES_PER_PAGE: u64 = 50_000;
        if file.is_image() {
            PAGE
        } else if file.is_folder() {
            Self::of_aside(1)
        } else if file.is_pdf() {
            let pages = file.blob.size.div_ceil(PDF_BYTES_PER_PAGE);
            Self {
                tokens: pages * PAGE.tokens,
                bound: pages * PAGE.bound,
            }
        } else {
            Self::of_aside(file.blob.size)
        }
    }

    fn of_relay(relay: &Relay) -> Self {
        let pages = u64::from(relay.images) + u64::from(relay.pdfs);
        let attachments = Self {
            tokens: pages * PAGE.tokens,
            bound: pages * PAGE.bound,
        };
        Self::of_text(relay.text_bytes.min(u32::MAX.into())) + attachments
    }

    /// With what the agent adds to every prompt.
    pub(super) fn for_agent(self, profile: &Profile) -> Self {
        let size = self + Self::of_text(profile.preamble_bytes.into());
        Self {
            bound: size.bound + FRAMING_TOKENS,
            ..size
        }
    }

    /// The tokens, in and out, that a call of this size is expected to use.
    pub fn with_output(self) -> u64 {
        self.tokens + EXPECTED_OUTPUT_TOKENS
    }
}

impl std::ops::Add for Size {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self {
            tokens: self.tokens + other.tokens,
            bound: self.bound + other.bound,
        }
    }
}

/// The money side of one possible award.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Price {
    pub quote: Money,
    pub hold: Money,
    /// 0 for an agent that cannot cap its output.
    pub max_output_tokens: u32,
}

/// What an agent's list price comes to for a task of that size.
pub fn quote(profile: &Profile, size: Size) -> Money {
    price(&profile.tariff, profile, size, None).quote
}

/// Prices an attempt, with its output capped at what `budget` affords. If that is too little to be
/// of use, the hold comes out above `budget`.
pub(super) fn price(
    tariff: &Tariff,
    profile: &Profile,
    size: Size,
    budget: Option<Money>,
) -> Price {
    let size = size.for_agent(profile);
    let default = if tariff.is_metered() {
        DEFAULT_OUTPUT_TOKENS
    } else {
        0
    };
    let most = u64::from(profile.max_output_tokens.unwrap_or(default));
    let affordable = budget
        .and_then(|budget| tariff.output_tokens_for(budget - tariff.price(size.bound, 0)))
        .unwrap_or(most);
    let cap = affordable.max(LEAST_OUTPUT_TOKENS).min(most);
    Price {
        quote: tariff.price(size.tokens, cap.min(EXPECTED_OUTPUT_TOKENS)),
        hold: tariff.price(size.bound, cap),
        max_output_tokens: cap as u32,
    }
}

impl Price {
    /// With room in the hold for a tool loop, if the agent has tools for this task. The bidder ends
    /// the loop when the hold is used up.
    pub fn with_tools(
        self,
        task: &Task,
        profile: &Profile,
        tariff: &Tariff,
        budget: Option<Money>,
    ) -> Self {
        /// What all the calls of one loop may read, since each reads the whole conversation again.
        const LOOP_TOKENS: u64 = 1_000_000;
        if profile.connectors.is_empty() && !task.spec.files.iter().any(Attachment::is_folder) {
            return self;
        }
        let ample = self.hold + tariff.price(LOOP_TOKENS, 0) - tariff.per_task;
        let hold = budget
            .map_or(ample, |budget| ample.min(budget))
            .max(self.hold);
        Self { hold, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dollars(amount: f64) -> Money {
        Money::from_dollars(amount).unwrap()
    }

    fn frontier(budget: Option<f64>) -> Price {
        let tariff = Tariff {
            per_million_input: dollars(1.0),
            per_million_output: dollars(10.0),
            ..Tariff::default()
        };
        price(
            &tariff,
            &Profile::default(),
            Size::of_text(936),
            budget.map(dollars),
        )
    }

    #[test]
    fn a_hold_bounds_the_prompt_and_the_whole_output() {
        let price = frontier(None);
        assert_eq!(price.quote, dollars(0.000_234 + 0.005));
        assert_eq!(
            (price.hold, price.max_output_tokens),
            (dollars(0.001 + 0.081_92), 8_192)
        );
    }

    #[test]
    fn a_tight_budget_lowers_the_cap_until_it_is_of_no_use() {
        let price = frontier(Some(0.002));
        assert_eq!((price.hold, price.max_output_tokens), (dollars(0.002), 100));
        assert!(frontier(Some(0.001_1)).hold > dollars(0.001_1));
    }
}
