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

    /// How many tokens of output `money` buys, unless output is free.
    pub fn output_tokens_for(&self, money: Money) -> Option<u64> {
        let tokens = (i128::from(money.nanos()) * 1_000_000)
            .checked_div(self.per_million_output.nanos().into())?;
        Some(tokens.max(0).try_into().unwrap_or(u64::MAX))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn money_buys_whole_tokens_of_output() {
        let tariff = Tariff {
            per_million_output: Money::from_whole_dollars(3),
            ..Tariff::default()
        };
        let buys = |dollars| tariff.output_tokens_for(Money::from_whole_dollars(dollars));
        assert_eq!([2, 0, -1].map(buys), [Some(666_666), Some(0), Some(0)]);
        assert_eq!(Tariff::default().output_tokens_for(Money::MAX), None);
    }
}
