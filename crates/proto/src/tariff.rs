use crate::{Money, Tariff};

impl Tariff {
    /// A fixed price for each task.
    pub fn flat(per_task: Money) -> Self {
        Self {
            per_task,
            ..Self::default()
        }
    }

    /// The price of one attempt that reads and writes that many tokens.
    pub fn price(&self, input_tokens: u64, output_tokens: u64) -> Money {
        self.per_task
            + self.per_million_input.scaled(input_tokens, 1_000_000)
            + self.per_million_output.scaled(output_tokens, 1_000_000)
    }

    /// Whether the price depends on tokens.
    pub fn is_metered(&self) -> bool {
        !self.per_million_input.is_zero() || !self.per_million_output.is_zero()
    }

    /// Whether all work is free.
    pub fn is_free(&self) -> bool {
        self.per_task.is_zero() && !self.is_metered()
    }

    /// Whether every part is a usable amount.
    pub fn is_valid(&self) -> bool {
        [
            self.per_task,
            self.per_million_input,
            self.per_million_output,
        ]
        .into_iter()
        .all(Money::is_valid)
    }
}
