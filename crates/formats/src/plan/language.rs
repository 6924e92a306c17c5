//! Reads the plan language. Each line stands alone: a header, a step, or a detail of the last one.

use serde_json::json;
use tenderbus_proto::limits::clip;
use tenderbus_proto::{Money, Step, StepDetails, StepKind};

use super::details::{self, DETAILS, Shape};
use super::{PlanFile, unless_any};
use crate::{Fault, Field, Problem, unknown_name};

const HEADER: &str = r#"plan "TITLE" budget $12"#;
const STEP: &str = r#"NAME = DOMAIN $2 "TITLE" needs A, B"#;

/// What word processors put in place of straight quotation marks, by language.
const TYPOGRAPHIC: [(char, char); 4] = [('“', '”'), ('„', '“'), ('”', '”'), ('«', '»')];

pub(super) fn has_header(text: &str) -> bool {
    let opens_title = |c: char| c == '"' || TYPOGRAPHIC.iter().any(|marks| marks.0 == c);
    lines(text)
        .next()
        .is_some_and(|(_, mut line)| line.keyword("plan") && line.rest.starts_with(opens_title))
}

pub(super) fn read(text: &str) -> Result<PlanFile, Vec<Problem>> {
    let mut lines = lines(text);
    let (header_line, mut first) = lines.next().unwrap_or((1, Line { rest: "" }));
    let mut file = PlanFile {
        header_line,
        ..PlanFile::default()
    };
    // Without a header this may be no plan at all, and every other line would be blamed too.
    if first.starts_step() || !first.keyword("plan") {
        let fault = format!("no header; a plan begins with a line such as: {HEADER}");
        return Err(vec![Fault::new(fault).at(header_line)]);
    }
    let mut problems = Vec::from_iter(header(&mut file, first).err().map(|it| it.at(header_line)));
    for (number, line) in lines {
        let read = if line.starts_step() {
            let step = step(line);
            // Even a broken step takes its details, so that they are not blamed on the one before.
            file.push(step.clone().unwrap_or_default(), number);
            step.map(drop)
        } else {
            let plan = file.plan_mut();
            detail(
                plan.steps
                    .last_mut()
                    .map_or(&mut plan.details, |it| &mut it.details),
                line,
            )
        };
        problems.extend(read.err().map(|fault| fault.at(number)));
    }
    unless_any(problems, file)
}

fn lines(text: &str) -> impl Iterator<Item = (usize, Line<'_>)> {
    let all = (1..).zip(text.lines().map(|line| Line { rest: line.trim() }));
    all.filter(|(_, line)| !line.is_over())
}

fn header(file: &mut PlanFile, mut line: Line<'_>) -> Result<(), Fault> {
    let mut read = || {
        file.task.prompt = line.title()?.into();
        if !line.keyword("budget") {
            return Err(line.expected("the word `budget`"));
        }
        file.plan_mut().budget = line.amount()?;
        line.end()
    };
    read().map_err(|fault| Fault::new(format!("{fault}; write: {HEADER}")))
}

fn step(mut line: Line<'_>) -> Result<Step, Fault> {
    let mut read = || {
        let mut step = Step {
            name: line.word("a name")?,
            ..Step::default()
        };
        line.mark('=');
        if line.rest.starts_with('$') {
            return Err(line.expected("a domain"));
        }
        let word = line.word("a domain")?;
        step.set_kind(StepKind::of_word(&word));
        if step.kind() == StepKind::Work {
            step.domain = word;
        }
        (step.amount, step.title) = (line.amount()?, line.title()?);
        while !line.is_over() {
            if line.keyword("of") {
                step.needs.splice(..0, line.list()?);
            } else if line.keyword("needs") {
                step.needs.extend(line.list()?);
            } else {
                return Err(line.expected("`needs`, `of` or a comma"));
            }
        }
        Ok(step)
    };
    read().map_err(|fault| Fault::new(format!("{fault}; write: {STEP}")))
}

fn detail(details: &mut StepDetails, mut line: Line<'_>) -> Result<(), Fault> {
    let Some((name, _, shape)) = DETAILS.into_iter().find(|(_, it, _)| line.keyword(it)) else {
        let unknown = unknown_name("keyword", line.bare(), &DETAILS.map(|(_, it, _)| it));
        return Err(Fault::new(format!(
            "syntax: {unknown} (a step is written: {STEP})"
        )));
    };
    let value = match shape {
        Shape::Prose => json!(line.prose()?),
        Shape::Word => json!(line.word("a value")?),
        Shape::List => json!(line.list()?),
        Shape::Nothing => json!(true),
    };
    line.end()?;
    let value = serde_json::value::to_raw_value(&value).map_err(|it| Fault::new(it.to_string()))?;
    details::set(details, &Field::json(name, &value)).map(drop)
}

/// Whether a word must be quoted to hold `c`.
pub(super) fn ends_word(c: char) -> bool {
    c.is_whitespace() || matches!(c, '=' | ',' | '"' | '#')
}

/// Where a comment starts in prose: at a `#` that stands alone, so that "issue #12" is kept.
pub(super) fn comment_in(prose: &str) -> Option<usize> {
    let is_gap = |c: Option<char>| c.is_none_or(char::is_whitespace);
    let stands_alone = |&at: &usize| {
        let (before, from) = prose.split_at(at);
        is_gap(before.chars().next_back()) && is_gap(from.chars().nth(1))
    };
    prose
        .match_indices('#')
        .map(|(at, _)| at)
        .find(stands_alone)
}

/// What is left of a line. It never starts with white space.
#[derive(Clone, Copy)]
struct Line<'a> {
    rest: &'a str,
}

impl<'a> Line<'a> {
    fn is_over(self) -> bool {
        self.rest.is_empty() || self.rest.starts_with('#')
    }

    fn starts_step(mut self) -> bool {
        self.bare();
        self.mark('=')
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at_checked(bytes).unwrap_or((self.rest, ""));
        self.rest = rest.trim_start();
        taken
    }

    fn bare(&mut self) -> &'a str {
        self.take(self.rest.find(ends_word).unwrap_or(self.rest.len()))
    }

    fn mark(&mut self, mark: char) -> bool {
        self.rest.starts_with(mark) && !self.take(1).is_empty()
    }

    fn keyword(&mut self, keyword: &str) -> bool {
        let mut after = *self;
        let is_next = after.bare().eq_ignore_ascii_case(keyword);
        if is_next {
            *self = after;
        }
        is_next
    }

    /// A string as JSON writes it.
    fn quoted(&mut self) -> Option<String> {
        let mut strings = serde_json::Deserializer::from_str(self.rest).into_iter();
        let text = self.rest.starts_with('"').then(|| strings.next())??.ok()?;
        self.take(strings.byte_offset());
        Some(text)
    }

    fn title(&mut self) -> Result<String, Fault> {
        let title = self.quoted().or_else(|| self.typographically_quoted());
        title.ok_or_else(|| self.expected("a title between quotation marks"))
    }

    fn typographically_quoted(&mut self) -> Option<String> {
        let enclosed =
            |(open, close): (char, char)| self.rest.strip_prefix(open)?.rsplit_once(close);
        let (title, rest) = TYPOGRAPHIC.into_iter().find_map(enclosed)?;
        self.rest = rest.trim_start();
        Some(title.trim().to_owned())
    }

    fn word(&mut self, what: &str) -> Result<String, Fault> {
        let word = self.quoted().unwrap_or_else(|| self.bare().to_owned());
        Some(word)
            .filter(|it| !it.is_empty())
            .ok_or_else(|| self.expected(what))
    }

    fn list(&mut self) -> Result<Vec<String>, Fault> {
        let mut names = vec![self.word("a name")?];
        while self.mark(',') {
            names.push(self.word("a name")?);
        }
        Ok(names)
    }

    fn amount(&mut self) -> Result<Money, Fault> {
        if self.is_over() || self.rest.starts_with('"') {
            return Err(self.expected("an amount such as $2 or $0.50"));
        }
        let end = self.rest.find(|c| c != ',' && ends_word(c));
        Field::plain("amount", self.take(end.unwrap_or(self.rest.len()))).money()
    }

    fn prose(&mut self) -> Result<String, Fault> {
        let mut after = *self;
        if let Some(text) = after.quoted().filter(|_| after.is_over()) {
            *self = after;
            return Ok(text);
        }
        let text = self
            .take(comment_in(self.rest).unwrap_or(self.rest.len()))
            .trim_end();
        Some(text.to_owned())
            .filter(|it| !it.is_empty())
            .ok_or_else(|| self.expected("text"))
    }

    fn end(self) -> Result<(), Fault> {
        if self.is_over() {
            Ok(())
        } else {
            Err(self.expected("the end of the line"))
        }
    }

    fn expected(self, what: &str) -> Fault {
        Fault::new(match self.is_over() {
            true => format!("syntax: {what} is missing at the end of the line"),
            false => format!(
                "syntax: expected {what} at {:?}",
                clip(self.rest.to_owned(), 40)
            ),
        })
    }
}
