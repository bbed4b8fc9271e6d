//! Filling columns from text or from other values.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryArray, BooleanArray, Date32Array, Decimal128Array, Float64Array, Int32Array, Int64Array,
    RecordBatchOptions, StringArray, Time64MicrosecondArray, TimestampMicrosecondArray,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::Schema;
use base64::Engine;

use super::calendar::Calendar;
use super::number::{self, Misfit};
use super::{Column, Columns, Type, Value};
use crate::{Error, RecordBatch, Result, SchemaRef};

/// Builds one column. A push that fails with a bad-record error adds nothing.
pub struct ColumnBuilder {
    name: String,
    ty: Type,
    calendar: Calendar,
    bytes_format: Option<String>,
    values: Values,
    /// The rows that are NULL, ascending: most columns have few.
    nulls: Vec<usize>,
}

enum Values {
    /// Integers, booleans, dates, times and the bits of doubles.
    Narrow(Vec<i64>),
    Wide(Vec<i128>),
    Varying {
        offsets: Vec<i32>,
        data: Vec<u8>,
    },
}

impl ColumnBuilder {
    /// A builder with room for `rows` values, or a bad-job error if the declaration contradicts itself.
    pub fn new(name: &str, column: &Column, rows: usize) -> Result<Self> {
        let about = |error: Error| error.about(format_args!("column `{name}`"));
        let (calendar, bytes_format) = match (column.ty, column.format.as_deref()) {
            (Type::Date | Type::Time | Type::Timestamp | Type::TimestampTz, _) => {
                (Calendar::new(column).map_err(about)?, None)
            }
            (Type::Bytes, Some("hex" | "base64")) | (_, None) => (Calendar::default(), column.format.clone()),
            (ty, Some(format)) => {
                let cure = "`format` is for dates and times, and for bytes as `hex` or `base64`";
                return Err(about(Error::bad_job(format!("{ty} has no format `{format}`")).with_cure(cure)));
            }
        };
        let values = match column.ty {
            Type::Decimal(..) => Values::Wide(Vec::with_capacity(rows)),
            Type::Text | Type::Numeric | Type::Uuid | Type::Bytes | Type::Json => {
                let mut offsets = Vec::with_capacity(rows + 1);
                offsets.push(0);
                Values::Varying { offsets, data: Vec::with_capacity(rows * 16) }
            }
            _ => Values::Narrow(Vec::with_capacity(rows)),
        };
        Ok(Self { name: name.to_owned(), ty: column.ty, calendar, bytes_format, values, nulls: Vec::new() })
    }

    /// The column's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The column's type.
    pub fn ty(&self) -> Type {
        self.ty
    }

    fn len(&self) -> usize {
        match &self.values {
            Values::Narrow(values) => values.len(),
            Values::Wide(values) => values.len(),
            Values::Varying { offsets, .. } => offsets.len() - 1,
        }
    }

    /// Adds NULL.
    #[inline]
    pub fn push_null(&mut self) {
        self.nulls.push(self.len());
        match &mut self.values {
            Values::Narrow(values) => values.push(0),
            Values::Wide(values) => values.push(0),
            Values::Varying { offsets, data } => offsets.push(data.len() as i32),
        }
    }

    /// Adds a value that is spelled as the column declares. Spaces around anything but text do not count.
    ///
    /// `text` must be UTF-8; `finish` fails otherwise.
    #[inline]
    pub fn push_text(&mut self, text: &[u8]) -> Result<()> {
        if let (Type::Text, Values::Varying { offsets, data }) = (self.ty, &mut self.values) {
            data.extend_from_slice(text);
            offsets.push(data.len() as i32);
            return Ok(());
        }
        self.parse(text, false).map_err(|error| self.blame(text, &error))
    }

    /// Adds a value of any type that this column can hold exactly. Text is read as by `push_text`.
    #[inline]
    pub fn push_value(&mut self, value: Value<'_>) -> Result<()> {
        match (value, self.ty, &mut self.values) {
            (Value::Null, ..) => self.push_null(),
            (Value::Text(text), ..) => return self.push_text(text.as_bytes()),
            (Value::Bool(value), Type::Bool, Values::Narrow(values)) => values.push(value.into()),
            (Value::Int(value), Type::Int, Values::Narrow(values)) if i32::try_from(value).is_ok() => {
                values.push(value)
            }
            (Value::Double(value), Type::Double, Values::Narrow(values)) => values.push(value.to_bits().cast_signed()),
            (Value::Date(days), Type::Date, Values::Narrow(values)) => values.push(days.into()),
            (Value::Int(value), Type::BigInt, Values::Narrow(values))
            | (Value::Time(value), Type::Time, Values::Narrow(values))
            | (Value::Timestamp(value), Type::Timestamp, Values::Narrow(values))
            | (Value::TimestampTz(value), Type::TimestampTz, Values::Narrow(values)) => values.push(value),
            (Value::Decimal(units, from), Type::Decimal(precision, scale), Values::Wide(values))
                if from == scale && units.unsigned_abs() < number::POWERS_OF_TEN[usize::from(precision)] =>
            {
                values.push(units);
            }
            (Value::Bytes(bytes), Type::Bytes, _) => self.push_varying(bytes),
            (Value::Numeric(text), Type::Numeric, _) | (Value::Json(text), Type::Json, _) => {
                self.push_varying(text.as_bytes())
            }
            _ => return self.push_through_text(value),
        }
        Ok(())
    }

    fn push_varying(&mut self, bytes: &[u8]) {
        if let Values::Varying { offsets, data } = &mut self.values {
            data.extend_from_slice(bytes);
            offsets.push(data.len() as i32);
        }
    }

    /// The text form is exact and its parser refuses to round, so every conversion can go through it.
    fn push_through_text(&mut self, value: Value<'_>) -> Result<()> {
        let mut text = Vec::new();
        match (value, self.ty) {
            (Value::Bool(value), Type::Int | Type::BigInt | Type::Decimal(..) | Type::Numeric) => {
                text.push(b'0' + u8::from(value))
            }
            (_, Type::Json) => value.write_json(&mut text),
            _ => value.write_text(&mut text),
        }
        let changes_as_double = || number::parse_double(&text).is_ok_and(|double| !number::is_same(&text, double));
        let pushed = if self.ty == Type::Double && changes_as_double() {
            Err(misfit(Misfit::TooPrecise, self.ty))
        } else {
            self.parse(&text, true)
        };
        pushed.map_err(|error| self.blame(&text, &error))
    }

    /// `canonical` says that the text is a value's own text form, whatever format the column declares.
    #[inline]
    fn parse(&mut self, text: &[u8], canonical: bool) -> Result<()> {
        let ty = self.ty;
        let misfit = |why| misfit(why, ty);
        match (&mut self.values, ty) {
            (Values::Wide(values), Type::Decimal(precision, scale)) => {
                values.push(number::parse_scaled(text, precision, scale).map_err(misfit)?);
            }
            (Values::Narrow(values), Type::Int | Type::BigInt) => {
                let value = i64::try_from(number::parse_scaled(text, 38, 0).map_err(misfit)?).ok();
                let value = value.filter(|value| ty == Type::BigInt || i32::try_from(*value).is_ok());
                values.push(value.ok_or_else(|| misfit(Misfit::TooLarge))?);
            }
            (Values::Narrow(values), Type::Double) => {
                values.push(number::parse_double(text).map_err(misfit)?.to_bits().cast_signed());
            }
            (Values::Narrow(values), Type::Bool) => values.push(parse_bool(text)?.into()),
            (Values::Narrow(values), _) => values.push(self.calendar.parse(text, ty, canonical)?),
            (Values::Varying { offsets, data }, _) => {
                parse_varying(text, ty, self.bytes_format.as_deref().filter(|_| !canonical), data)?;
                offsets.push(data.len() as i32);
            }
            (Values::Wide(_), _) => unreachable!("only decimals are wide"),
        }
        Ok(())
    }

    #[cold]
    fn blame(&self, text: &[u8], error: &Error) -> Error {
        const SHOWN: usize = 60;
        let mut shown: String =
            String::from_utf8_lossy(&text[..text.len().min(4 * SHOWN)]).chars().take(SHOWN).collect();
        if shown.len() < text.len() {
            shown.push('…');
        }
        let blamed = Error::bad_record(format!("column `{}`: {shown:?} {}", self.name, error.cause()));
        error.cure().map_or(blamed.clone(), |cure| blamed.with_cure(cure))
    }

    /// Drops the values past the first `rows`.
    pub fn truncate(&mut self, rows: usize) {
        self.nulls.truncate(self.nulls.partition_point(|row| *row < rows));
        match &mut self.values {
            Values::Narrow(values) => values.truncate(rows),
            Values::Wide(values) => values.truncate(rows),
            Values::Varying { offsets, data } => {
                offsets.truncate(rows + 1);
                data.truncate(offsets[offsets.len() - 1] as usize);
            }
        }
    }

    /// The finished array.
    pub fn finish(self) -> Result<ArrayRef> {
        let nulls = (!self.nulls.is_empty()).then(|| {
            let mut valid = arrow::array::BooleanBufferBuilder::new(self.len());
            valid.append_n(self.len(), true);
            self.nulls.iter().for_each(|row| valid.set_bit(*row, false));
            NullBuffer::new(valid.finish())
        });
        let ty = self.ty;
        Ok(match self.values {
            Values::Wide(values) => Arc::new(Decimal128Array::new(values.into(), nulls).with_data_type(ty.data_type())),
            Values::Varying { data, .. } if i32::try_from(data.len()).is_err() => {
                return Err(Error::fatal(format!("column `{}` holds more than 2 GiB in one batch", self.name)));
            }
            Values::Varying { offsets, data } => {
                let offsets = OffsetBuffer::new(offsets.into());
                match ty {
                    Type::Bytes => Arc::new(BinaryArray::try_new(offsets, data.into(), nulls)?),
                    _ => Arc::new(StringArray::try_new(offsets, data.into(), nulls)?),
                }
            }
            Values::Narrow(values) => {
                let each = values.iter();
                match ty {
                    Type::Bool => Arc::new(BooleanArray::new(each.map(|value| *value != 0).collect(), nulls)),
                    Type::Int => Arc::new(Int32Array::new(each.map(|value| *value as i32).collect(), nulls)),
                    Type::Date => Arc::new(Date32Array::new(each.map(|value| *value as i32).collect(), nulls)),
                    Type::Double => Arc::new(Float64Array::new(
                        each.map(|bits| f64::from_bits(bits.cast_unsigned())).collect(),
                        nulls,
                    )),
                    Type::BigInt => Arc::new(Int64Array::new(values.into(), nulls)),
                    Type::Time => Arc::new(Time64MicrosecondArray::new(values.into(), nulls)),
                    _ => Arc::new(TimestampMicrosecondArray::new(values.into(), nulls).with_data_type(ty.data_type())),
                }
            }
        })
    }
}

#[cold]
fn misfit(why: Misfit, ty: Type) -> Error {
    match why {
        Misfit::NotANumber => Error::bad_record(format!("is no number of type {ty}"))
            .with_cure("write numbers like -1234.5, with no thousands marks, or declare the column as text"),
        Misfit::TooLarge => Error::bad_record(format!("is too large for {ty}")).with_cure("use a wider type"),
        Misfit::TooPrecise => Error::bad_record(format!("has more digits than {ty} keeps"))
            .with_cure("use a type with more digits, or round it in a transform"),
    }
}

fn parse_bool(text: &[u8]) -> Result<bool> {
    let is_one_of = |words: [&str; 5]| words.iter().any(|word| text.trim_ascii().eq_ignore_ascii_case(word.as_bytes()));
    if is_one_of(["true", "t", "1", "yes", "y"]) {
        Ok(true)
    } else if is_one_of(["false", "f", "0", "no", "n"]) {
        Ok(false)
    } else {
        Err(Error::bad_record("is no bool").with_cure("write true or false, yes or no, 1 or 0"))
    }
}

fn parse_varying(text: &[u8], ty: Type, bytes_format: Option<&str>, data: &mut Vec<u8>) -> Result<()> {
    let word = text.trim_ascii();
    match ty {
        Type::Numeric => number::normalise_numeric(text, data).map_err(|why| misfit(why, ty))?,
        Type::Uuid => {
            let uuid = uuid::Uuid::try_parse_ascii(word).map_err(|_| {
                Error::bad_record("is no uuid").with_cure("write 32 hexadecimal digits, with or without hyphens")
            })?;
            data.extend_from_slice(uuid.hyphenated().encode_lower(&mut uuid::Uuid::encode_buffer()).as_bytes());
        }
        Type::Bytes => {
            let bytes = match bytes_format {
                Some("base64") => base64::engine::general_purpose::STANDARD.decode(word).ok(),
                Some(_) => hex::decode(word).ok(),
                None => word.strip_prefix(b"\\x").and_then(|digits| hex::decode(digits).ok()),
            };
            data.extend(bytes.ok_or_else(|| {
                Error::bad_record(format!("is not bytes in the form {}", bytes_format.unwrap_or("\\x01ff")))
                    .with_cure("set the column's `format` to hex or base64")
            })?);
        }
        Type::Json => {
            serde_json::from_slice::<serde::de::IgnoredAny>(text).map_err(|error| {
                Error::bad_record(format!("is no JSON ({error})")).with_cure("mend it, or declare the column as text")
            })?;
            data.extend_from_slice(word);
        }
        _ => data.extend_from_slice(text),
    }
    Ok(())
}

/// Builds a batch row by row, so that one bad value costs only its own row.
pub struct BatchBuilder {
    columns: Vec<ColumnBuilder>,
    rows: usize,
}

impl BatchBuilder {
    /// A builder for these columns, with room for `rows` rows.
    pub fn new(columns: &Columns, rows: usize) -> Result<Self> {
        let columns = columns.iter().map(|(name, column)| ColumnBuilder::new(name, column, rows));
        Ok(Self { columns: columns.collect::<Result<_>>()?, rows: 0 })
    }

    /// Adds a row if `fill`, which pushes one value to every column, succeeds. Otherwise adds nothing.
    #[inline]
    pub fn push_row(&mut self, fill: impl FnOnce(&mut [ColumnBuilder]) -> Result<()>) -> Result<()> {
        match fill(&mut self.columns) {
            Ok(()) => {
                self.rows += 1;
                Ok(())
            }
            Err(error) => {
                self.truncate(self.rows);
                Err(error)
            }
        }
    }

    /// The number of rows so far.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Drops the rows past the first `rows`.
    pub fn truncate(&mut self, rows: usize) {
        self.rows = self.rows.min(rows);
        self.columns.iter_mut().for_each(|column| column.truncate(rows));
    }

    /// The schema of the batch.
    pub fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(self.columns.iter().map(|column| column.ty.field(&column.name)).collect::<Vec<_>>()))
    }

    /// The finished batch.
    pub fn finish(self) -> Result<RecordBatch> {
        let (schema, options) = (self.schema(), RecordBatchOptions::new().with_row_count(Some(self.rows)));
        let arrays = self.columns.into_iter().map(ColumnBuilder::finish).collect::<Result<_>>()?;
        Ok(RecordBatch::try_new_with_options(schema, arrays, &options)?)
    }
}
