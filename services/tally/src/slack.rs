//! A decision as a Slack message.

use serde_json::{Value, json};
use tenderbus_proto::limits::clip;
use tenderbus_proto::{OptionTotal, Task, VoteResult};

const MOST_OPTIONS: usize = 6;
const OPTION_BYTES: usize = 60;
const QUESTION_BYTES: usize = 300;
const BAR_WIDTH: f64 = 10.0;

/// The body for an incoming webhook. The heaviest options are shown, and the winner first.
pub(crate) fn message(task: &Task, result: &VoteResult) -> Value {
    let question = match task.spec.prompt.text.as_str() {
        "" => &task.spec.id,
        question => question,
    };
    let outcome = match &result.winner {
        Some(winner) => format!(
            "*Decision:* {} (by {})",
            plain(winner, OPTION_BYTES),
            result.decided_by().name()
        ),
        None => format!("*No decision:* {}", result.deadlock().describe()),
    };
    let mut totals: Vec<_> = result.totals.iter().collect();
    totals.sort_by(|one, other| other.weight.total_cmp(&one.weight));
    let most = totals.first().map_or(0.0, |total| total.weight);
    totals.sort_by_key(|total| Some(&total.option) != result.winner.as_ref());

    let mut lines = vec![
        format!("*Vote:* {}", plain(question, QUESTION_BYTES)),
        outcome,
    ];
    lines.extend(
        totals
            .iter()
            .take(MOST_OPTIONS)
            .map(|total| bar(total, most)),
    );
    if let hidden @ 1.. = totals.len().saturating_sub(MOST_OPTIONS) {
        lines.push(format!("… and {hidden} more option(s)"));
    }
    lines.push(format!(
        "{} of {} ballots valid, {} dissenting",
        result.ballots.iter().filter(|it| it.is_valid()).count(),
        result.ballots.len(),
        result.dissents.len()
    ));
    json!({"text": lines.join("\n"), "unfurl_links": false, "unfurl_media": false})
}

fn bar(total: &OptionTotal, most: f64) -> String {
    // With no weight at all this is NaN, which becomes 0.
    let filled = (total.weight / most * BAR_WIDTH).round() as usize;
    let weight = (total.weight * 100.0).round() / 100.0;
    let option = plain(&total.option, OPTION_BYTES);
    format!("{:░<10} {weight} {option}", "█".repeat(filled))
}

/// One bounded line that mentions nobody and has no markup. Slack has escapes for three signs;
/// the others are replaced by ones that look like them.
fn plain(text: &str, limit: usize) -> String {
    let mut plain = String::new();
    for sign in clip(text.to_owned(), limit).chars() {
        match sign {
            '&' => plain.push_str("&amp;"),
            '<' => plain.push_str("&lt;"),
            '>' => plain.push_str("&gt;"),
            '@' => plain.push('＠'),
            '*' => plain.push('∗'),
            '_' => plain.push('＿'),
            '~' => plain.push('∼'),
            '`' => plain.push('ˋ'),
            _ if sign.is_control() => plain.push(' '),
            _ => plain.push(sign),
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use tenderbus_proto::TaskSpec;

    use super::*;

    fn text(question: &str, options: &[&str], winner: Option<&str>) -> String {
        let total = |(weight, option): (u32, &&str)| OptionTotal {
            option: option.to_string(),
            weight: weight.into(),
        };
        let task = Task {
            spec: TaskSpec::new(question),
            ..Task::default()
        };
        let result = VoteResult {
            totals: (0..).zip(options).map(total).collect(),
            winner: winner.map(String::from),
            ..VoteResult::default()
        };
        message(&task, &result)["text"].as_str().unwrap().to_owned()
    }

    #[test]
    fn six_options_are_shown_and_the_winner_is_among_them() {
        let options = ["o1", "o2", "o3", "o4", "o5", "o6", "o7", "o8"];
        let shown = text("Which?", &options, Some("o1"));
        let lines: Vec<_> = shown.lines().collect();
        assert_eq!(lines[2..4], ["░░░░░░░░░░ 0 o1", "██████████ 7 o8"]);
        assert_eq!(lines[8], "… and 2 more option(s)");
        assert!(!text("Which?", &options[..6], None).contains("more option"));
    }

    #[test]
    fn mentions_markup_and_length_are_tamed() {
        let long = "x".repeat(1000);
        let shown = text("<!channel> @here\n*now* & `then`", &[&long, "<@U1>"], None);
        assert!(shown.starts_with("*Vote:* &lt;!channel&gt; ＠here ∗now∗ &amp; ˋthenˋ\n"));
        assert!(!shown.contains(['<', '>', '@']));
        assert!(shown.lines().all(|line| line.chars().count() < 80));
    }
}
