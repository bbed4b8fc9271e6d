//! From a flat file's shape to the framing and the layouts that read it.

use std::sync::Arc;

use sprag_core::column::Type;
use sprag_core::{Error, Result, did_you_mean};

use super::FlatFileReader;
use crate::framing::{Measure, Probe};
use crate::layout::{Decode, Delimited, Dialect, Fixed, Pattern, Table, TypeOfRecord, Types, WholeLine};
use crate::shape::{Part, Shape};
use crate::structure::Structured;
use crate::{Charset, DelimitedLayout, Framing, Layout};

/// Whether a record's text has the expected text in one of its fields.
type FieldIs = Box<dyn Fn(&str, &str) -> bool + Send + Sync>;

impl FlatFileReader {
    /// The layout of a part that is fixed text, divided by characters or by the bytes of a variable-width encoding.
    pub(super) fn fixed_text(&self, part: &Part<'_>, framing: Framing, charset: Charset) -> Result<Option<Fixed>> {
        match part.layout {
            Some(Layout::Fixed(fields))
                if fields.values().all(|field| field.stored.is_none() && field.ty != Some(Type::Bytes))
                    && charset.ebcdic().is_none()
                    && (framing == Framing::Lines || part.counts_characters) =>
            {
                Fixed::new(fields, self.widths, self.trim, self.short_lines).map(Some)
            }
            _ => Ok(None),
        }
    }

    pub(super) fn layout_of(&self, part: &Part<'_>, framing: Framing, charset: Charset) -> Result<Arc<dyn Decode>> {
        if let Some(fixed) = self.fixed_text(part, framing, charset)? {
            return Ok(Arc::new(fixed));
        }
        Ok(match (part.layout, &part.structure) {
            (_, Some(structure)) => {
                let (is_lines, is_padded) = (framing == Framing::Lines, matches!(framing, Framing::Length(_)));
                Arc::new(Structured::new(Arc::clone(structure), is_lines, self.short_lines, is_padded)?)
            }
            (Some(Layout::Regex(regex)), _) => Arc::new(Pattern::new(&regex.0, self.trim)?),
            (Some(Layout::Delimited(given)), _) => {
                let columns = given.columns.clone().ok_or_else(|| {
                    Error::bad_job("a delimited layout needs `columns`")
                        .with_cure("list every field, or read a file with a header as `csv`")
                })?;
                let (dialect, named) = (self.dialect(given)?, columns.iter().len());
                Arc::new(Delimited { dialect, table: Table::new(columns)?, named, nulls: Vec::new(), header: None })
            }
            _ => Arc::new(WholeLine::new(self.trim)?),
        })
    }

    fn dialect(&self, given: &DelimitedLayout) -> Result<Dialect> {
        Dialect::new(given.delimiter, given.quote, self.trim, given.stray_quotes)
    }

    pub(super) fn types(&self, shape: &Shape<'_>, charset: Charset) -> Result<Types> {
        let unmarked = shape.details.iter().filter(|detail| detail.mark.is_none()).count();
        if unmarked > 1 || shape.trailer.as_ref().is_some_and(|trailer| trailer.mark.is_none()) {
            return Err(Error::bad_job("these types of record cannot be told apart")
                .with_cure("name a field in `by`, and give the trailer and each detail its value in `when`"));
        }
        let of = |part: &Part<'_>| {
            let about = |error: Error| error.about(format_args!("the record type `{}`", part.name));
            let layout = self.layout_of(part, shape.framing, charset).map_err(about)?;
            let schema = layout.shape();
            let columns = schema.fields().iter().enumerate();
            let columns = columns.filter(|(_, field)| part.mark.is_none_or(|(by, _)| by != field.name()));
            let columns = columns.map(|(index, field)| Ok((field.name().clone(), (index, Type::of(field)?))));
            let words = part.mark.map(|(by, when)| format!("`{by}` is {when:?}"));
            let mark = self.probe(part, charset).map_err(about)?.zip(words);
            Ok(TypeOfRecord { name: part.name.to_owned(), columns: columns.collect::<Result<_>>()?, layout, mark })
        };
        let details = shape.details.iter().map(of).collect::<Result<_>>()?;
        Types::new(shape.header.as_ref().map(of).transpose()?, details, shape.trailer.as_ref().map(of).transpose()?)
    }

    /// Tells whether a record is of this type, from its one field.
    fn probe(&self, part: &Part<'_>, charset: Charset) -> Result<Option<Probe>> {
        let Some((by, when)) = part.mark else { return Ok(None) };
        let missing = |names: &mut dyn Iterator<Item = &str>| {
            Error::bad_job(format!("`by` names `{by}`, which is no field of it")).with_cure(did_you_mean(by, names))
        };
        let expected = when.trim().to_owned();
        let in_text = |field_is: FieldIs| {
            move |record: &[u8]| {
                // A record with a byte that is no text is still of its type, and is then found bad.
                let mut room = Vec::new();
                field_is(&String::from_utf8_lossy(charset.to_utf8(record, &mut room).unwrap_or(record)), &expected)
            }
        };
        Ok(Some(match (part.layout, &part.structure) {
            (_, Some(structure)) => {
                let slot = structure.named().find(|slot| slot.name == by);
                let slot = slot.ok_or_else(|| missing(&mut structure.named().map(|slot| &*slot.name)))?;
                let field = slot.field().filter(|_| slot.after == 0 && slot.stretch.is_none()).ok_or_else(|| {
                    Error::bad_job(format!("`{by}` has no fixed place"))
                        .with_cure("tell types apart by an earlier field")
                })?;
                let (wanted, start, width) = (field.wanted(by, when, charset)?, slot.offset, slot.size);
                let is_text = field.number.is_none();
                let in_bytes = move |record: &[u8]| {
                    let end = if is_text { record.len().min(start + width) } else { start + width };
                    record.get(start..end).is_some_and(|bytes| wanted.is_in(bytes, charset))
                };
                if part.counts_characters && !charset.is_single_byte() {
                    let in_text = in_text(Box::new(move |text, expected| {
                        text.chars().skip(start).take(width).collect::<String>().trim() == expected
                    }));
                    Arc::new(move |record| match record[..record.len().min(start + width)].is_ascii() {
                        true => in_bytes(record),
                        false => in_text(record),
                    })
                } else {
                    Arc::new(in_bytes)
                }
            }
            (Some(Layout::Delimited(given)), _) => {
                let names = || given.columns.iter().flat_map(|columns| columns.iter().map(|(name, _)| name));
                let index = names().position(|name| name == by).ok_or_else(|| missing(&mut names()))?;
                let dialect = self.dialect(given)?;
                Arc::new(in_text(Box::new(move |text, expected| {
                    let mut fields = text.as_bytes().split(|byte| *byte == dialect.delimiter);
                    if fields.clone().take(index + 1).any(|field| field.contains(&dialect.quote)) {
                        return dialect
                            .fields(text)
                            .is_ok_and(|all| all.get(index).is_some_and(|it| it.trim() == expected));
                    }
                    fields.nth(index).is_some_and(|field| field.trim_ascii() == expected.as_bytes())
                })))
            }
            (Some(Layout::Regex(regex)), _) => {
                let (pattern, by) = (Pattern::new(&regex.0, self.trim)?.regex, by.to_owned());
                if !pattern.capture_names().flatten().any(|name| name == by) {
                    return Err(missing(&mut pattern.capture_names().flatten()));
                }
                Arc::new(in_text(Box::new(move |text, expected| {
                    let field = pattern.captures(text.as_bytes()).and_then(|found| found.name(&by));
                    field.is_some_and(|field| field.as_bytes().trim_ascii() == expected.as_bytes())
                })))
            }
            _ => return Err(missing(&mut std::iter::empty())),
        }))
    }

    /// Measures records of these types, for `framing: layout`.
    pub(super) fn measure<'a>(&self, parts: impl Iterator<Item = &'a Part<'a>>, charset: Charset) -> Result<Measure> {
        let (mut marked, mut unmarked, mut seen) = (Vec::new(), None, 0);
        for part in parts {
            let Some(structure) = part.structure.clone() else { continue };
            let by = structure.named().find(|slot| part.mark.is_some_and(|(by, _)| by == slot.name));
            let end = by.map_or(0, |slot| slot.offset + slot.size);
            seen = seen.max(end);
            match self.probe(part, charset)? {
                Some(probe) => marked.push((probe, end, structure)),
                None => unmarked = Some(structure),
            }
        }
        Ok(Arc::new(move |bytes| {
            let found = marked.iter().find(|(probe, end, _)| bytes.len() >= *end && probe(bytes));
            match found.map(|(.., structure)| structure).or(unmarked.as_ref()) {
                _ if found.is_none() && bytes.len() < seen => Ok(None),
                Some(structure) => structure.measure(bytes, &mut Vec::new()),
                None => {
                    Err(Error::fatal(format!("a record of no known type starts with {}", charset.show(&bytes[..seen])))
                        .with_cure("add its type to `details`, or check the layout of the record before it"))
                }
            }
        }))
    }
}
