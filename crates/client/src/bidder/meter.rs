//! What an attempt has used, and what that comes to.

use tenderbus_proto::{Bill, Money, Tariff};

/// The running bill of one attempt.
#[derive(Clone, Copy, Debug, Default)]
pub struct Meter {
    input_tokens: u64,
    output_tokens: u64,
    estimated: bool,
    reported: Option<Money>,
    /// Whether the price for each task is owed: the agent had a real go at this one.
    pub(super) earned: bool,
}

impl Meter {
    /// Adds tokens, which are billed however the attempt ends.
    pub fn add_tokens(&mut self, input: u64, output: u64, estimated: bool) {
        self.input_tokens = self.input_tokens.saturating_add(input);
        self.output_tokens = self.output_tokens.saturating_add(output);
        self.estimated |= estimated;
    }

    /// States the real cost, under a tariff that is `reported`.
    pub fn report(&mut self, cost: Money) {
        self.reported = Some(cost);
    }

    pub(super) fn bill(&self, tariff: Tariff) -> Bill {
        let (per_task, guessed) = match (tariff.reported, self.reported) {
            (true, Some(cost)) => (cost, false),
            // With no report, the ceiling is the only figure that cannot be too low.
            _ if self.earned => (tariff.per_task, tariff.reported),
            _ => (Money::ZERO, false),
        };
        Bill {
            amount: Tariff { per_task, ..tariff }.price(self.input_tokens, self.output_tokens),
            estimated: guessed || (self.estimated && tariff.is_metered()),
            tokens: self.input_tokens.saturating_add(self.output_tokens),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn billed(meter: Meter, earned: bool, tariff: Tariff) -> (i64, bool) {
        let bill = Meter { earned, ..meter }.bill(tariff);
        (bill.amount.nanos(), bill.estimated)
    }

    #[test]
    fn a_lost_attempt_owes_its_tokens_but_not_the_price_for_each_task() {
        let tariff = Tariff {
            per_million_output: Money::from_nanos(1_000_000),
            ..Tariff::flat(Money::from_nanos(100))
        };
        let mut meter = Meter::default();
        meter.add_tokens(5, 7, true);
        assert_eq!(billed(meter, true, tariff), (107, true));
        assert_eq!(billed(meter, false, tariff), (7, true));
    }

    #[test]
    fn a_cost_that_goes_unreported_is_estimated_at_its_ceiling() {
        let tariff = Tariff {
            reported: true,
            ..Tariff::flat(Money::from_nanos(100))
        };
        let mut meter = Meter::default();
        assert_eq!(billed(meter, true, tariff), (100, true));
        meter.report(Money::from_nanos(130));
        assert_eq!(billed(meter, false, tariff), (130, false));
    }
}
