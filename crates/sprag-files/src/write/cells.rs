//! Values of a CSV file spelled for those who will open it.

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringArray};
use arrow::datatypes::Schema;
use chrono::format::{Item, StrftimeItems};
use chrono::{DateTime, NaiveDate};
use indexmap::IndexMap;
use sprag_core::column::{ColumnView, Type, Value};
use sprag_core::{Error, RecordBatch, Refusal, Result, SchemaRef, did_you_mean};

/// Puts `'` before what a spreadsheet would compute.
///
/// A spreadsheet may split the row at another delimiter than the file's, and then pays no heed to
/// its quotes. So a formula is looked for after each semicolon, comma, tab and line break too.
pub(super) fn escape_formulas(text: &str) -> Cow<'_, str> {
    let (mut escaped, mut copied, mut cell) = (String::new(), 0, Some(0));
    for (at, letter) in text.char_indices() {
        match letter {
            ';' | ',' | '\t' | '\n' | '\r' => cell = Some(at + 1),
            '=' | '+' | '-' | '@' | '＝' | '＋' | '－' | '＠' => {
                if let Some(start) = cell.take() {
                    escaped.extend([&text[copied..start], "'"]);
                    copied = start;
                }
            }
            _ if letter.is_whitespace() || letter == '"' => {}
            _ => cell = None,
        }
    }
    if escaped.is_empty() { text.into() } else { (escaped + &text[copied..]).into() }
}

enum Spelling {
    Usual,
    NoFormula,
    Pattern(Vec<Item<'static>>),
}

/// How each column is spelled.
pub(super) struct Cells {
    spellings: Vec<Spelling>,
    /// With text in place of the columns that have a pattern.
    schema: SchemaRef,
}

impl Cells {
    pub fn new(formats: &IndexMap<String, String>, escapes_formulas: bool, schema: &SchemaRef) -> Result<Self> {
        if let Some(name) = formats.keys().find(|name| schema.index_of(name).is_err()) {
            return Err(Error::bad_job(format!("`formats` names `{name}`, which is no column"))
                .with_cure(did_you_mean(name, schema.fields().iter().map(|field| field.name()))));
        }
        let columns = schema.fields().iter().map(|field| {
            let (name, ty) = (field.name(), Type::of(field)?);
            Ok(match formats.get(name) {
                Some(format) => (Spelling::Pattern(pattern(name, ty, format)?), Type::Text.field(name)),
                None if escapes_formulas && matches!(ty, Type::Text | Type::Json) => {
                    (Spelling::NoFormula, ty.field(name))
                }
                None => (Spelling::Usual, ty.field(name)),
            })
        });
        let (spellings, fields): (_, Vec<_>) = columns.collect::<Result<_>>()?;
        Ok(Self { spellings, schema: Arc::new(Schema::new(fields)) })
    }

    pub fn spell(&self, batch: &RecordBatch, refused: &mut Vec<Refusal>) -> Result<RecordBatch> {
        if self.spellings.iter().all(|spelling| matches!(spelling, Spelling::Usual)) {
            return Ok(batch.clone());
        }
        let columns = self.spellings.iter().zip(batch.columns()).zip(ColumnView::all(batch)?);
        let columns = columns.map(|((spelling, array), view)| -> ArrayRef {
            Arc::<StringArray>::new(match spelling {
                Spelling::Usual => return Arc::clone(array),
                Spelling::NoFormula => array.as_string::<i32>().iter().map(|text| text.map(escape_formulas)).collect(),
                Spelling::Pattern(items) => {
                    let spell = |row| {
                        let text = spelled(view.value(row), items);
                        if text.is_none() && !view.is_null(row) {
                            let error = Error::bad_record(format!("{} is too far off for a pattern", view.value(row)));
                            refused.push(Refusal { row, error: error.with_cure("remove its column from `formats`") });
                        }
                        text
                    };
                    (0..array.len()).map(spell).collect()
                }
            })
        });
        Ok(RecordBatch::try_new(Arc::clone(&self.schema), columns.collect())?)
    }
}

pub(super) fn pattern(name: &str, ty: Type, format: &str) -> Result<Vec<Item<'static>>> {
    let sample = match ty {
        Type::Date => Value::Date(0),
        Type::Time => Value::Time(0),
        Type::Timestamp => Value::Timestamp(0),
        Type::TimestampTz => Value::TimestampTz(0),
        _ => {
            return Err(Error::bad_job(format!("a written format is for dates and times, but `{name}` is {ty}"))
                .with_cure("declare its type on the reader, or spell it in a transform"));
        }
    };
    let items = StrftimeItems::new(format).parse_to_owned().ok();
    items.filter(|items| format.contains('%') && spelled(sample, items).is_some()).ok_or_else(|| {
        Error::bad_job(format!("`{format}` is no strftime pattern for `{name}`, a {ty}"))
            .with_cure("write it like %d.%m.%Y %H:%M:%S, with only the parts that the type has")
    })
}

/// `None` if the value lacks a part that the pattern has, or is beyond the calendar.
pub(super) fn spelled(value: Value<'_>, items: &[Item<'static>]) -> Option<String> {
    let (items, mut text) = (items.iter(), String::new());
    let formatted = match value {
        Value::Date(days) => NaiveDate::from_epoch_days(days)?.format_with_items(items),
        Value::Time(micros) => DateTime::from_timestamp_micros(micros)?.time().format_with_items(items),
        Value::Timestamp(micros) => DateTime::from_timestamp_micros(micros)?.naive_utc().format_with_items(items),
        Value::TimestampTz(micros) => DateTime::from_timestamp_micros(micros)?.format_with_items(items),
        _ => return None,
    };
    write!(text, "{formatted}").ok().map(|()| text)
}
