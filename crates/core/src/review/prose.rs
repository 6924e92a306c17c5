//! Finds a verdict in prose. Any sign of a rejection counts, wherever it stands; an approval counts
//! only if it is plain, unconditional and the reviewer's own.

use super::{Reading, Shown};
use crate::words::{is_negation, words};

/// Words that may come before the verdict in its sentence.
const LEAD_INS: [&str; 9] = [
    "my", "final", "overall", "verdict", "decision", "result", "status", "is", "i",
];

const REJECTIONS: [&str; 7] = [
    "revise",
    "reject",
    "rejected",
    "disapprove",
    "disapproved",
    "unapproved",
    "denied",
];

const REQUESTS: [[&str; 2]; 7] = [
    ["please", "revise"],
    ["needs", "revision"],
    ["needs", "changes"],
    ["revision", "needed"],
    ["revision", "required"],
    ["changes", "requested"],
    ["request", "changes"],
];

/// Words that take an approval back, in its sentence or at the start of the next.
const RESERVATIONS: [&str; 13] = [
    "must",
    "once",
    "provided",
    "providing",
    "unless",
    "until",
    "pending",
    "assuming",
    "conditional",
    "conditionally",
    "but",
    "however",
    "except",
];

/// Words that do so only in its own clause: they are common in praise too.
const CONDITIONS: [&str; 13] = [
    "if",
    "after",
    "when",
    "only",
    "subject",
    "condition",
    "conditions",
    "long",
    "changes",
    "revisions",
    "corrections",
    "fixes",
    "edits",
];

/// How many would-be approvals are compared with the work, which takes a pass over it each.
const MOST_COMPARED: usize = 4;

pub(super) fn read(reply: &str, shown: &Shown<'_>) -> Reading {
    let unquoted: Vec<_> = reply.lines().map(without_quotations).collect();
    let sentences: Vec<_> = (reply.lines().zip(&unquoted))
        .flat_map(|(line, unquoted)| {
            let texts = unquoted.split_inclusive(['.', '!', '?']);
            texts.filter_map(move |text| Sentence::new(line.trim(), text))
        })
        .collect();
    let followers = sentences.iter().skip(1).map(Some).chain([None]);
    let mut pairs = sentences.iter().zip(followers);
    let approved = if pairs.any(|(sentence, next)| sentence.rejects(next)) {
        Some(false)
    } else {
        approves(&sentences, shown).then_some(true)
    };
    Reading {
        approved,
        note: reply.to_owned(),
    }
}

fn approves(sentences: &[Sentence<'_>], shown: &Shown<'_>) -> bool {
    let mut approvals = (sentences.iter().enumerate()).filter(|(_, sentence)| sentence.approves());
    if !shown.mentions("approve") {
        return approvals.next().is_some();
    }
    // The reviewer may be retelling the work, so the verdict must stand where verdicts do.
    approvals.take(MOST_COMPARED).any(|(place, sentence)| {
        let is_whole_line = words(sentence.line).len() == sentence.words.len();
        let is_set_apart = sentence.verdict_at() > 0 || place + 1 == sentences.len();
        let is_copied = shown.has_line(sentence.line)
            || (words(sentence.line).len() > 1 && shown.contains(sentence.line));
        (place == 0 || (is_whole_line && is_set_apart)) && sentence.ends_plainly() && !is_copied
    })
}

struct Sentence<'a> {
    /// The line that it is part of, as it was written.
    line: &'a str,
    text: &'a str,
    words: Vec<String>,
}

impl<'a> Sentence<'a> {
    fn new(line: &'a str, text: &'a str) -> Option<Self> {
        let words = words(text);
        (!words.is_empty()).then_some(Self { line, text, words })
    }

    fn verdict_at(&self) -> usize {
        let is_lead_in = |word: &&String| LEAD_INS.contains(&word.as_str());
        self.words.iter().take_while(is_lead_in).count()
    }

    fn verdict(&self) -> &str {
        self.words.get(self.verdict_at()).map_or("", String::as_str)
    }

    /// The words after "approve", up to the next punctuation.
    fn own_clause(&self) -> Vec<String> {
        let text = self.text.to_lowercase();
        let rest = text.split_once("approv").map_or("", |(_, rest)| rest);
        let clause = rest.split([':', ';', '-', '–', '—', '(']).next();
        words(clause.unwrap_or_default())
            .into_iter()
            .skip(1)
            .collect()
    }

    /// Whether "approve" is not the start of a phrase such as "approved budgets".
    fn ends_plainly(&self) -> bool {
        let objects = ["this", "it", "the", "as", "with", "without"];
        self.text.contains(',')
            || (self.own_clause().first()).is_none_or(|next| objects.contains(&next.as_str()))
    }

    fn approves(&self) -> bool {
        matches!(self.verdict(), "approve" | "approved")
            && !self.text.ends_with('?')
            && (self.ends_plainly() || self.text.contains("APPROVE"))
    }

    fn rejects(&self, next: Option<&Self>) -> bool {
        let asks_for_changes = |clause: Vec<String>| {
            let is_request = |pair: &[String]| REQUESTS.iter().any(|request| request == pair);
            let request = clause.windows(2).position(is_request);
            request.is_some_and(|at| !is_negated(&clause, at))
        };
        let denies_approval =
            |clause: Vec<String>| approval_in(&clause).is_some_and(|at| is_negated(&clause, at));
        REJECTIONS.contains(&self.verdict())
            || self.text.contains("REVISE")
            || self.clauses().any(asks_for_changes)
            || self.clauses().any(denies_approval)
            || self.qualifies_approval(next)
    }

    fn clauses(&self) -> impl Iterator<Item = Vec<String>> {
        self.text.split([',', ';']).map(words)
    }

    /// Whether the sentence speaks of an approval that depends on something.
    fn qualifies_approval(&self, next: Option<&Self>) -> bool {
        let Some(at) = approval_in(&self.words) else {
            return false;
        };
        let (before, after) = self.words.split_at(at + 1);
        let clause = self.own_clause();
        let is_conditional = clause.iter().any(|word| is_in(&CONDITIONS, word))
            && !clause.iter().any(|word| is_negation(word));
        // Not "the provided figures", nor "even if".
        let is_reserved = (self.words.iter().skip(at).zip(after)).any(|(previous, word)| {
            (word == "if" || is_in(&RESERVATIONS, word)) && !is_in(&["the", "even"], previous)
        });
        let opens_with = |words: &[String], list| words.first().is_some_and(|it| is_in(list, it));
        is_conditional
            || is_reserved
            || next.is_some_and(|next| opens_with(&next.words, &RESERVATIONS))
            || opens_with(before, &["if", "once", "conditionally"])
            || opens_with(after, &["only", "after", "when"])
            || matches!(after, [word] if is_in(&["no", "false", "denied", "not"], word))
    }
}

fn is_in(list: &[&str], word: &str) -> bool {
    list.contains(&word)
}

fn approval_in(words: &[String]) -> Option<usize> {
    (words.iter()).position(|word| is_in(&["approve", "approved", "approval"], word))
}

fn is_negated(clause: &[String], at: usize) -> bool {
    let mut just_before = clause.iter().take(at).rev().take(4);
    just_before.any(|word| is_negation(word))
}

/// A line without what it quotes. A quotation that is not closed runs to the end of the line.
fn without_quotations(line: &str) -> String {
    let mut unquoted = String::new();
    if line.trim_start().starts_with('>') {
        return unquoted;
    }
    let mut closer = None;
    let mut previous = ' ';
    for sign in line.chars() {
        match (closer, sign) {
            (Some(closing), _) if closing == sign => closer = None,
            (Some(_), _) => {}
            (None, '"' | '`') => closer = Some(sign),
            (None, '\'') if !previous.is_alphanumeric() => closer = Some(sign),
            (None, '“') => closer = Some('”'),
            (None, '‘') => closer = Some('’'),
            (None, '«') => closer = Some('»'),
            (None, _) => unquoted.push(sign),
        }
        previous = sign;
    }
    unquoted
}
