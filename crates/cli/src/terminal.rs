//! Writing to stdout and stderr. Text from users and models cannot drive the terminal, and a
//! reader that has gone away is no error.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, BufWriter, Stdout, Write};

use comfy_table::{Table, presets};
use serde::Serialize;
use tenderbus_proto::Money;

/// Buffered standard output. It is flushed when dropped.
pub struct Output {
    writer: BufWriter<Stdout>,
    is_closed: bool,
}

impl Output {
    pub fn new() -> Self {
        Self {
            writer: BufWriter::with_capacity(64 << 10, io::stdout()),
            is_closed: false,
        }
    }

    /// Writes one line of JSON.
    pub fn json(&mut self, value: &impl Serialize) -> io::Result<()> {
        self.write(|writer| {
            serde_json::to_writer(&mut *writer, value)?;
            writer.write_all(b"\n")
        })
    }

    /// Writes text for people, and ends the line.
    pub fn line(&mut self, text: impl Display) -> io::Result<()> {
        self.write(|writer| writeln!(writer, "{}", printable(&text.to_string())))
    }

    /// Writes a table, one line a row.
    pub fn table<R: IntoIterator<Item = String>>(
        &mut self,
        header: &[&str],
        rows: impl IntoIterator<Item = R>,
    ) -> io::Result<()> {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).set_header(header);
        for row in rows {
            table.add_row(row.into_iter().map(|cell| one_line(&cell, usize::MAX)));
        }
        table.column_iter_mut().for_each(|column| {
            column.set_padding((0, 2));
        });
        self.line(table.trim_fmt())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.write(Write::flush)
    }

    /// Whether the reader has gone, as `head` does.
    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    fn write(
        &mut self,
        put: impl FnOnce(&mut BufWriter<Stdout>) -> io::Result<()>,
    ) -> io::Result<()> {
        if self.is_closed {
            return Ok(());
        }
        match put(&mut self.writer) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => self.is_closed = true,
            Err(error) => return Err(io::Error::other(format!("cannot write to stdout: {error}"))),
            Ok(()) => {}
        }
        Ok(())
    }
}

/// Tells the user something on stderr.
pub fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "{}", printable(&text.to_string()));
}

/// `text` without what a terminal would act on, but for line ends and tabs.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_active = |c: char| {
        let reorders_text = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        reorders_text || (c.is_control() && c != '\n' && c != '\t')
    };
    if text.contains(is_active) {
        text.replace(is_active, "").into()
    } else {
        text.into()
    }
}

/// The start of `text`, on one line of at most `width` characters.
pub fn one_line(text: &str, width: usize) -> String {
    let words = text.split_whitespace().flat_map(|word| [" ", word]).skip(1);
    let mut characters = words.flat_map(str::chars);
    let mut line: String = characters.by_ref().take(width).collect();
    if characters.next().is_some() {
        line.pop();
        line.push('…');
    }
    printable(&line).into()
}

/// `1,200 tasks`, or `1 task`.
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    let ending = if count == 1 { "" } else { "s" };
    format!("{} {noun}{ending}", indicatif::HumanCount(count))
}

/// An estimated amount, to the cent or to three digits, whichever is finer.
pub fn roughly(amount: Money) -> Money {
    let digits = amount.nanos().checked_ilog10().unwrap_or(0);
    let step = 10_i64.pow(digits.saturating_sub(2).min(7));
    Money::from_nanos(amount.nanos().saturating_add(step / 2) / step * step)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn foreign_text_cannot_drive_the_terminal() {
        assert_eq!(printable("a\x1b[2J\r\u{9b}\u{202e}b\n"), "a[2Jb\n");
        assert_eq!(one_line(" one\n\ttwo\x07 ", 10), "one two");
        assert_eq!(one_line("ééééé", 4), "ééé…");
    }

    #[test]
    fn estimates_lose_their_false_precision() {
        let shown = |nanos| roughly(Money::from_nanos(nanos)).to_string();
        assert_eq!(
            [shown(38_456_789_000), shown(1_234_567), shown(0)],
            ["$38.46", "$0.00123", "$0.00"]
        );
    }
}
