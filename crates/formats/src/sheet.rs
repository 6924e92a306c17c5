//! Results as a table, beside the rows that they came from.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::{self, Write};

use tenderbus_core::reply;
use tenderbus_proto::{Money, State};

use crate::Field;
use crate::table::column_name;

const RESULT_COLUMNS: [&str; 4] = ["state", "agent", "cost", "output"];

/// The most fields of JSON outputs that get a column. The rest are still in `output`.
const MAX_FIELDS: usize = 200;

/// An input row and what became of it.
#[derive(Clone, Copy, Debug)]
pub struct SheetRow<'a> {
    /// The input's cells.
    pub cells: &'a [String],
    /// How its task stands.
    pub state: State,
    /// The agent of the last attempt, or nothing.
    pub agent: &'a str,
    /// What it cost.
    pub cost: Money,
    /// The accepted result, or nothing.
    pub output: &'a str,
}

/// Writes the input's `columns`, the result's, and one for each field of the outputs that are
/// JSON objects.
pub fn write(
    to: impl Write,
    delimiter: u8,
    columns: &[String],
    rows: &[SheetRow<'_>],
) -> io::Result<()> {
    let texts: Vec<_> = rows.iter().map(|row| json_in(row.output)).collect();
    let objects = texts
        .iter()
        .map(|json| Field::all_in(json).unwrap_or_default());
    let objects: Vec<_> = objects.collect();
    let fields = field_names(&objects);
    let mut writer = csv::WriterBuilder::new()
        .delimiter(delimiter)
        .from_writer(to);
    let mut write_row = |cells: Vec<Cow<'_, str>>| {
        writer.write_record(cells.into_iter().map(|cell| as_text(cell).into_owned()))
    };
    write_row(header(columns, &fields))?;
    for (row, object) in rows.iter().zip(&objects) {
        let input = (0..columns.len()).map(|index| row.cells.get(index).map_or("", String::as_str));
        let cost = row.cost.dollars().to_string();
        let result = [row.state.name(), row.agent, &cost, row.output];
        let values: HashMap<_, _> = object.iter().map(|field| (field.name(), field)).collect();
        let value = |name: &&str| {
            values
                .get(name)
                .map(|field| field.as_cell())
                .unwrap_or_default()
        };
        write_row(
            input
                .chain(result)
                .map(Cow::from)
                .chain(fields.iter().map(value))
                .collect(),
        )?;
    }
    writer.flush()
}

/// The JSON that a schema check would find. Plain JSON is left as it is, so that `1.50` stays so.
fn json_in(output: &str) -> Cow<'_, str> {
    if Field::all_in(output).is_ok() {
        return output.into();
    }
    reply::json(output).map_or_else(|_| Cow::default(), |json| json.to_string().into())
}

fn field_names<'a>(objects: &'a [Vec<Field<'_>>]) -> Vec<&'a str> {
    let mut names = Vec::new();
    for name in objects.iter().flatten().map(Field::name) {
        if names.len() < MAX_FIELDS && !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

/// No title appears twice: a US `state` becomes `input.state`, and an extracted `total` beside a
/// given one becomes `output.total`.
fn header<'a>(columns: &'a [String], fields: &[&'a str]) -> Vec<Cow<'a, str>> {
    let is_result = |title: &str| RESULT_COLUMNS.contains(&column_name(title).as_str());
    let is_input = |title: &str| columns.iter().any(|c| column_name(c) == column_name(title));
    let titled = |title: &'a str, is_taken: bool, side: &str| {
        if is_taken {
            format!("{side}.{title}").into()
        } else {
            Cow::from(title)
        }
    };
    (columns
        .iter()
        .map(|title| titled(title, is_result(title), "input")))
    .chain(RESULT_COLUMNS.map(Cow::from))
    .chain(
        fields
            .iter()
            .map(|&name| titled(name, is_result(name) || is_input(name), "output")),
    )
    .collect()
}

/// Puts an apostrophe before whatever a spreadsheet would run as a formula.
pub fn as_text(cell: Cow<'_, str>) -> Cow<'_, str> {
    let visible = cell.trim_start_matches(|c: char| c.is_whitespace() || c.is_control());
    let is_number = |digits: &str| {
        digits.starts_with(|c: char| c.is_ascii_digit())
            && digits
                .chars()
                .all(|c| c.is_ascii_digit() || c == '.' || c == ',')
    };
    let is_formula = visible.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
        && !cell.strip_prefix('-').is_some_and(is_number);
    if is_formula {
        format!("'{cell}").into()
    } else {
        cell
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sheet(columns: &[&str], rows: &[(&[&str], &str)]) -> String {
        let owned = |cells: &[&str]| Vec::from_iter(cells.iter().map(|&cell| cell.to_owned()));
        let cells: Vec<_> = rows.iter().map(|row| owned(row.0)).collect();
        let rows = rows.iter().zip(&cells).map(|(row, cells)| SheetRow {
            cells,
            state: State::Done,
            agent: "a",
            cost: Money::from_nanos(100),
            output: row.1,
        });
        let mut written = Vec::new();
        write(&mut written, b',', &owned(columns), &Vec::from_iter(rows)).unwrap();
        String::from_utf8(written).unwrap()
    }

    #[test]
    fn the_fields_of_json_outputs_get_columns_of_their_own() {
        let rows: [(&[&str], _); 2] = [
            (&["1", "TX"], r#"{"total":1.50,"no":"A"}"#),
            (&["2"], r#"{"tax":null,"total":-2}"#),
        ];
        let expected = r#"no,input.state,state,agent,cost,output,total,output.no,tax
1,TX,done,a,0.0000001,"{""total"":1.50,""no"":""A""}",1.50,A,
2,,done,a,0.0000001,"{""tax"":null,""total"":-2}",-2,,
"#;
        assert_eq!(sheet(&["no", "state"], &rows), expected);
    }

    #[test]
    fn fenced_json_has_fields_too() {
        let written = sheet(&[], &[(&[], "Here:\n```json\n{\"total\": 7}\n```")]);
        assert!(written.ends_with("```\",7\n"), "{written}");
    }

    #[test]
    fn nothing_opens_as_a_formula() {
        let written = sheet(
            &["=a"],
            &[(&["-1+2"], r#"{"@k":"\t=1+1"}"#), (&["-1.5"], "+SUM(1)")],
        );
        let expected = r#"'=a,state,agent,cost,output,'@k
'-1+2,done,a,0.0000001,"{""@k"":""\t=1+1""}",'	=1+1
-1.5,done,a,0.0000001,'+SUM(1),
"#;
        assert_eq!(written, expected);
    }
}
