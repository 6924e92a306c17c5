use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Neg, Sub, SubAssign};

const NANOS_PER_DOLLAR: i64 = 1_000_000_000;

/// An amount of US dollars, in billionths. Arithmetic saturates.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, prost::Message)]
pub struct Money(#[prost(int64, tag = "1")] i64);

/// A number that is no usable amount of dollars.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error("{0} is not an amount from 0 to 1,000,000,000 dollars")]
pub struct MoneyError(f64);

impl Money {
    /// No money.
    pub const ZERO: Self = Self(0);
    /// The most that any one price, budget or bill can be.
    pub const MAX: Self = Self::from_whole_dollars(1_000_000_000);

    /// An amount in billionths of a dollar.
    pub const fn from_nanos(nanos: i64) -> Self {
        Self(nanos)
    }

    /// An amount in whole dollars.
    pub const fn from_whole_dollars(dollars: i64) -> Self {
        Self(dollars.saturating_mul(NANOS_PER_DOLLAR))
    }

    /// An amount as users write it, rounded to the nearest billionth.
    pub fn from_dollars(dollars: f64) -> Result<Self, MoneyError> {
        if (0.0..=Self::MAX.dollars()).contains(&dollars) {
            Ok(Self((dollars * NANOS_PER_DOLLAR as f64).round() as i64))
        } else {
            Err(MoneyError(dollars))
        }
    }

    /// The amount in billionths of a dollar.
    pub const fn nanos(self) -> i64 {
        self.0
    }

    /// The amount in dollars, for scores and JSON.
    pub fn dollars(self) -> f64 {
        self.0 as f64 / NANOS_PER_DOLLAR as f64
    }

    /// Whether this is no money.
    pub const fn is_zero(self) -> bool {
        self.0 == 0
    }

    /// Whether this can be a price, budget or bill.
    pub fn is_valid(self) -> bool {
        (Self::ZERO..=Self::MAX).contains(&self)
    }

    /// This amount times `numerator / denominator`, rounded up.
    pub fn scaled(self, numerator: u64, denominator: u64) -> Self {
        let denominator = i128::from(denominator.max(1));
        let product = i128::from(self.0) * i128::from(numerator);
        let scaled = product
            .saturating_add(denominator - 1)
            .div_euclid(denominator);
        Self(scaled.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
    }
}

/// The exact amount, with at least two decimals: `$0.0121`, `$40.00`.
impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.0 < 0 { "-" } else { "" };
        let whole = (self.0 / NANOS_PER_DOLLAR).unsigned_abs();
        let decimals = format!("{:09}", (self.0 % NANOS_PER_DOLLAR).unsigned_abs());
        let decimals = decimals.trim_end_matches('0');
        f.pad(&format!("{sign}${whole}.{decimals:0<2}"))
    }
}

impl Add for Money {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Money {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Neg for Money {
    type Output = Self;
    fn neg(self) -> Self {
        Self::ZERO - self
    }
}

impl AddAssign for Money {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Money {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl Sum for Money {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Money;

    #[test]
    fn amounts_print_exactly() {
        let shown = |nanos| Money::from_nanos(nanos).to_string();
        assert_eq!(shown(0), "$0.00");
        assert_eq!(shown(12_100_000), "$0.0121");
        assert_eq!(shown(-40_500_000_000), "-$40.50");
    }

    #[test]
    fn unusable_amounts_are_refused() {
        for dollars in [-0.01, f64::NAN, f64::INFINITY, 2e9] {
            assert!(Money::from_dollars(dollars).is_err(), "{dollars}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn amounts_up_to_a_million_dollars_survive_json(nanos in 0..1_000_000_000_000_000_i64) {
            let amount = Money::from_nanos(nanos);
            prop_assert_eq!(Money::from_dollars(amount.dollars()), Ok(amount));
        }
    }
}
