//! Finds options in text: those that an earlier task proposes, and the one that a reply names.

use std::ops::Range;

use super::validate::validate_options;
use super::{VoteError, same_option};
use crate::words::{is_negation, words};

/// Besides negations, words that turn down an option that follows them in their clause.
const REFUSALS: [&str; 10] = [
    "except",
    "against",
    "avoid",
    "reject",
    "oppose",
    "than",
    "instead",
    "besides",
    "exclude",
    "excluding",
];

/// Besides negations, words that turn down an option that comes just before them.
const DISMISSALS: [&str; 6] = ["bad", "wrong", "worst", "unsuitable", "out", "rejected"];

/// The signs of Markdown that may wrap an option or its label.
const MARKUP: [char; 5] = ['*', '_', '`', '#', ' '];

/// How often a reply may name options. Bounds the time that reading it takes.
const MOST_MENTIONS: usize = 1_000;

/// The label of the option that is shown in this place: A to Z, then AA, AB and so on.
pub(super) fn label(place: usize) -> String {
    let letter = char::from(b'A' + (place % 26) as u8);
    match place / 26 {
        0 => letter.into(),
        round => format!("{}{letter}", label(round - 1)),
    }
}

/// The options in the `Option A: ...` lines of a task's output, with or without Markdown. If a
/// label comes again, as in a closing summary, its first line counts.
pub fn options_in(output: &str) -> Result<Vec<String>, VoteError> {
    let mut labels = std::collections::BTreeSet::new();
    let options: Vec<_> = (output.lines().filter_map(proposal))
        .filter(|(label, _)| labels.insert(label.to_lowercase()))
        .map(|(_, option)| option)
        .collect();
    validate_options(&options).map(|()| options)
}

fn proposal(line: &str) -> Option<(&str, String)> {
    let (word, rest) =
        (line.trim_start_matches(|sign: char| !sign.is_alphabetic())).split_once(' ')?;
    let (label, rest) = rest.split_at(rest.find(|sign: char| !sign.is_ascii_alphanumeric())?);
    let text = rest
        .trim_start_matches(MARKUP)
        .strip_prefix([':', '.', ')', '-', '–', '—'])?;
    let text = text.replace("**", "");
    let text = text.trim().trim_matches(['*', '_', ' ']);
    let bare = text
        .strip_prefix('`')
        .and_then(|text| text.strip_suffix('`'));
    let is_proposal = word.eq_ignore_ascii_case("option") && (1..=2).contains(&label.len());
    (is_proposal && !text.is_empty()).then(|| (label, bare.unwrap_or(text).to_owned()))
}

/// The place in `shown` of the one option that `text` chooses, or why there is none.
pub(super) fn chosen(text: &str, shown: &[&str]) -> Result<usize, &'static str> {
    let bare = text.trim_matches(|sign: char| !sign.is_alphanumeric());
    let by_text = |text| shown.iter().position(|option| same_option(option, text));
    let by_label = || (0..shown.len()).find(|&place| label(place).eq_ignore_ascii_case(bare));
    if let Some(place) = by_text(text) {
        return Ok(place);
    }
    let text = text.to_lowercase();
    let mentions = mentions(&text, shown)?;
    let Some(&(_, place)) = mentions.first() else {
        return by_label().ok_or("it names no option");
    };
    if mentions.iter().any(|(_, other)| *other != place) {
        Err("it names more than one option")
    } else if mentions.iter().any(|(span, _)| is_rejected(&text, span)) {
        Err("it rejects the only option that it names")
    } else {
        Ok(place)
    }
}

/// Where `text` names an option or its label as a whole word. Of two that overlap, such as "C" and
/// "C++", the longer counts; of two that are the same, an option's own text.
fn mentions(text: &str, shown: &[&str]) -> Result<Vec<(Range<usize>, usize)>, &'static str> {
    let texts = shown.iter().map(|option| option.trim().to_owned());
    let labels = (0..shown.len()).map(|place| format!("option {}", label(place)));
    let mut found = Vec::new();
    for (place, name) in texts.enumerate().chain(labels.enumerate()) {
        let name = name.to_lowercase();
        let spans = text.match_indices(&name).map(|(at, _)| at..at + name.len());
        let whole = spans.filter(|span| is_whole_word(text, span));
        found.extend(whole.take(MOST_MENTIONS + 1).map(|span| (span, place)));
    }
    if found.len() > MOST_MENTIONS {
        return Err("it names options too often to be read");
    }
    found.sort_by_key(|(span, _)| (span.start, std::cmp::Reverse(span.end)));
    found.dedup_by(|(later, _), (earlier, _)| later.end <= earlier.end);
    Ok(found)
}

fn around<'a>(text: &'a str, span: &Range<usize>) -> (&'a str, &'a str) {
    let (before, after) = (text.get(..span.start), text.get(span.end..));
    (before.unwrap_or_default(), after.unwrap_or_default())
}

fn is_whole_word(text: &str, span: &Range<usize>) -> bool {
    /// Whether a word goes on with these signs, as in "Go" of "Google", "go-to" or "go.dev".
    fn goes_on(mut signs: impl Iterator<Item = char>) -> bool {
        match signs.next() {
            Some('-' | '.') => signs.next().is_some_and(char::is_alphanumeric),
            next => next.is_some_and(char::is_alphanumeric),
        }
    }
    let (before, after) = around(text, span);
    !goes_on(before.chars().rev()) && !goes_on(after.chars()) && !after.starts_with(['+', '#'])
}

fn is_rejected(text: &str, span: &Range<usize>) -> bool {
    const ENDS: [char; 6] = ['.', ',', ';', '!', '?', '\n'];
    /// How many bytes on each side are looked at.
    const REACH: usize = 200;
    let (before, after) = around(text, span);
    let before = before.get(before.floor_char_boundary(before.len().saturating_sub(REACH))..);
    let after = after.get(..after.floor_char_boundary(REACH));
    let before = words(
        before
            .and_then(|it| it.rsplit(ENDS).next())
            .unwrap_or_default(),
    );
    let after = words(
        after
            .and_then(|it| it.split(ENDS).next())
            .unwrap_or_default(),
    );

    let denies = |word: &String, list: &[&str]| is_negation(word) || list.contains(&word.as_str());
    let is_excepted = matches!(&*before, [.., all, but]
        if but == "but" && matches!(&**all, "anything" | "everything" | "all" | "any"));
    let said_of_it = after.iter().filter(|word| !matches!(&***word, "a" | "the"));
    is_excepted
        || before.iter().any(|word| denies(word, &REFUSALS))
        || said_of_it
            .take(2)
            .any(|word| word != "without" && denies(word, &DISMISSALS))
}
