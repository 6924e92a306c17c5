//! Numbers and times, short enough to take in at a glance.

use tenderbus_formats::explanation::three_digits;
use tenderbus_proto::{Money, Span, Timestamp};

/// `1,234,567`.
pub fn count(number: u64) -> String {
    match number {
        0..1_000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1_000), number % 1_000),
    }
}

/// `1 task`, `2 tasks`.
pub fn counted(number: u64, noun: &str) -> String {
    let plural = if number == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", count(number))
}

/// To the cent from a dollar up, and below that to three significant digits.
pub fn money(amount: Money) -> String {
    let sign = if amount < Money::ZERO { "−" } else { "" };
    let dollars = amount.dollars().abs();
    let cents = (dollars * 100.0).round() as u64;
    if cents >= 100 || amount.nanos() % 10_000_000 == 0 {
        return format!("{sign}${}.{:02}", count(cents / 100), cents % 100);
    }
    let digits = three_digits(dollars);
    format!("{sign}${:0<4}", digits.trim_end_matches('0'))
}

/// A figure of any size, with a real minus sign.
pub fn amount(figure: f64) -> String {
    three_digits(figure).replace('-', "−")
}

/// A share. Only all is 100%, and only none is 0%.
pub fn share(part: u64, whole: u64) -> String {
    let percent = 100.0 * part as f64 / whole as f64;
    match part {
        _ if whole == 0 => "–".into(),
        _ if part == 0 || part >= whole => format!("{percent:.0}%"),
        _ => format!("{:.0}%", percent.clamp(1.0, 99.0)),
    }
}

/// In one unit.
pub fn span(span: Span) -> String {
    match span.secs_f64() {
        seconds @ ..0.001 if seconds > 0.0 => "<1 ms".into(),
        seconds @ ..1.0 => format!("{:.0} ms", seconds * 1e3),
        seconds @ ..10.0 => format!("{seconds:.1} s"),
        seconds @ ..120.0 => format!("{seconds:.0} s"),
        seconds @ ..7_200.0 => format!("{:.0} min", seconds / 60.0),
        seconds @ ..172_800.0 => format!("{:.0} h", seconds / 3_600.0),
        seconds => format!("{:.0} days", seconds / 86_400.0),
    }
}

pub fn ago(moment: Timestamp) -> String {
    match Timestamp::now() - moment {
        age if age < Span::from_secs(10) => "just now".into(),
        age => format!("{} ago", span(age)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_amounts_keep_their_digits() {
        for (nanos, shown) in [
            (0, "$0.00"),
            (1, "$0.000000001"),
            (123_456, "$0.000123"),
            (100_000_001, "$0.10"),
            (999_999_999, "$1.00"),
            (-1_234_567_000_000, "−$1,234.57"),
        ] {
            assert_eq!(money(Money::from_nanos(nanos)), shown);
        }
    }

    #[test]
    fn rounding_never_claims_all_or_none() {
        let shown = [(0, 0), (0, 9), (1, 999), (998, 999), (9, 9)].map(|it| share(it.0, it.1));
        assert_eq!(shown, ["–", "0%", "1%", "99%", "100%"]);
    }
}
