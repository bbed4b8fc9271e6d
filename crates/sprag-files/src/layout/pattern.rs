//! Fields that are the groups of a regular expression.

use regex::bytes::Regex;
use sprag_core::column::{Columns, Type};
use sprag_core::{Error, Result, SchemaRef, did_you_mean};

use super::{Decode, Decoded, Table, trimmed};
use crate::RegexLayout;
use crate::input::Records;

pub(crate) struct Pattern {
    pub regex: Regex,
    groups: Vec<usize>,
    table: Table,
    trim: bool,
}

impl Pattern {
    pub fn new(RegexLayout { pattern, columns }: &RegexLayout, trim: bool) -> Result<Self> {
        // As a pattern for text it is sure to cut between characters only.
        let regex = regex::Regex::new(pattern).and_then(|_| Regex::new(&format!(r"\A(?:{pattern})\z")));
        let regex = regex.map_err(|error| Error::bad_job(format!("the `regex` is not valid: {error}")))?;
        let names: Vec<&str> = regex.capture_names().flatten().collect();
        let columns: Columns =
            columns.clone().unwrap_or_else(|| names.iter().map(|name| (*name, Type::Text)).collect());
        let count = columns.iter().len();
        if names.is_empty() && (count == 0 || count + 1 != regex.captures_len()) {
            return Err(Error::bad_job("the `regex` has no named group")
                .with_cure(r"name each group, as in (?<id>\d+), or give `columns` one entry for each group"));
        }
        let groups = columns.iter().enumerate().map(|(index, (name, _))| {
            let named = regex.capture_names().position(|group| group == Some(name));
            named.or(names.is_empty().then_some(index + 1)).ok_or_else(|| {
                Error::bad_job(format!("the `regex` has no group `{name}`")).with_cure(did_you_mean(name, &names))
            })
        });
        Ok(Self { groups: groups.collect::<Result<_>>()?, table: Table::new(columns)?, regex, trim })
    }
}

impl Decode for Pattern {
    fn shape(&self) -> SchemaRef {
        self.table.schema.clone()
    }

    fn width(&self) -> usize {
        self.table.width
    }

    fn decode(&self, records: &Records) -> Decoded {
        let mut found = self.regex.capture_locations();
        self.table.fill(records, records.text(), |_, line, grid| {
            let bytes = grid.source();
            self.regex.captures_read(&mut found, &bytes[line.clone()]).ok_or_else(|| {
                Error::bad_record("the `regex` does not match the whole line").with_cure("mend the line or the pattern")
            })?;
            for group in &self.groups {
                match found.get(*group) {
                    Some((start, end)) => {
                        grid.push_text(trimmed(bytes, line.start + start..line.start + end, self.trim, self.trim))
                    }
                    None => grid.push_null(),
                }
            }
            Ok(())
        })
    }
}
