//! What is wrong with a file, line by line.

use std::fmt;

use crate::Fault;

/// How many faults are spelled out. The lines of the rest are only listed.
const SPELLED_OUT: usize = 50;

/// A fault at a line of a file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {fault}")]
pub struct Problem {
    /// From 1.
    pub line: usize,
    /// What is wrong there.
    pub fault: Fault,
}

impl Fault {
    /// This fault, at a line of a file.
    pub fn at(self, line: usize) -> Problem {
        Problem { line, fault: self }
    }
}

/// A file that is refused whole.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Refused {
    file: String,
    problems: Vec<Problem>,
}

impl Refused {
    /// Refuses the file of that name.
    pub fn new(file: impl Into<String>, mut problems: Vec<Problem>) -> Self {
        problems.sort_by_key(|problem| problem.line);
        Self {
            file: file.into(),
            problems,
        }
    }

    /// Each problem, in the file's order.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }
}

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = &self.file;
        let count = self.problems.len();
        let noun = if count == 1 { "problem" } else { "problems" };
        write!(f, "{file} is refused whole, for {count} {noun}:")?;
        let (first, rest) = self.problems.split_at(count.min(SPELLED_OUT));
        for Problem { line, fault } in first {
            write!(f, "\n{file}:{line}: {fault}")?;
        }
        let mut lead = "\nand more on lines";
        for run in rest.chunk_by(|a, b| b.line <= a.line + 1) {
            match run {
                [first, .., last] => write!(f, "{lead} {}-{}", first.line, last.line)?,
                [only] => write!(f, "{lead} {}", only.line)?,
                [] => {}
            }
            lead = ",";
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_bad_line_is_named_however_many_there_are() {
        let problems = (1..=60).chain([99]).map(|line| Fault::new("bad").at(line));
        let shown = Refused::new("t.csv", problems.collect()).to_string();
        assert!(shown.ends_with("t.csv:50: bad\nand more on lines 51-60, 99"));
    }
}
