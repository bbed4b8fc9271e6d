//! Filling columns from text or from other values.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryArray, BooleanArray, Date32Array, Decimal128Array, Float64Array, Int32Array, Int64Array,
    StringArray, Time64MicrosecondArray, TimestampMicrosecondArray,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};

use super::calendar::{self, Calendar};
use super::marks::{self, Marks};
use super::number::{self, Misfit};
use super::spelling::{misfit, parse_bool, parse_varying};
use super::window::append_start;
use super::{Column, Type, Value};
use crate::{Error, Refusal, Result};

/// Builds one column. A push that fails with a bad-record error adds nothing.
pub struct ColumnBuilder {
    name: String,
    ty: Type,
    calendar: Calendar,
    bytes_format: Option<String>,
    marks: Option<Marks>,
    /// Room for a number without its marks.
    unmarked: Vec<u8>,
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
        let marks = column.format.as_deref().filter(|_| column.ty.is_number()).and_then(Marks::of);
        let (calendar, bytes_format) = match (column.ty, column.format.as_deref()) {
            (Type::Date | Type::Time | Type::Timestamp | Type::TimestampTz, _) => {
                (Calendar::new(column).map_err(about)?, None)
            }
            (Type::Bytes, Some("hex" | "base64")) | (_, None) => (Calendar::default(), column.format.clone()),
            _ if marks.is_some() => (Calendar::default(), None),
            (ty, Some(format)) => {
                let cure = "`format` is a pattern for dates and times, `hex` or `base64` for bytes, \
                            and for numbers 1234.56 as the data spells it, such as \"1.234,56\"";
                return Err(about(Error::bad_job(format!("{ty} has no format `{format}`")).with_cure(cure)));
            }
        };
        let values = match column.ty {
            Type::Decimal(..) => Values::Wide(Vec::with_capacity(rows)),
            Type::Text | Type::Numeric | Type::Uuid | Type::Bytes | Type::Json => {
                let mut offsets = Vec::with_capacity(rows + 1);
                offsets.push(0);
                Values::Varying { offsets, data: Vec::new() }
            }
            _ => Values::Narrow(Vec::with_capacity(rows)),
        };
        Ok(Self {
            name: name.to_owned(),
            ty: column.ty,
            calendar,
            bytes_format,
            marks,
            unmarked: Vec::new(),
            values,
            nulls: Vec::new(),
        })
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
        let pushed = match self.marks {
            None => self.parse(text, false),
            Some(marks) => self.parse_marked(text, marks),
        };
        pushed.map_err(|error| self.blame(text, &error))
    }

    fn parse_marked(&mut self, text: &[u8], marks: Marks) -> Result<()> {
        let mut plain = std::mem::take(&mut self.unmarked);
        let pushed = match marks.remove(text, &mut plain) {
            Some(()) => self.parse(&plain, true),
            None => {
                Err(Error::bad_record("has a mark where the column's `format` has none").with_cure("mend one of them"))
            }
        };
        self.unmarked = plain;
        pushed
    }

    /// Makes room for this many bytes, if the column is held as text.
    pub(super) fn reserve_text(&mut self, bytes: impl FnOnce() -> usize) {
        if let Values::Varying { data, .. } = &mut self.values {
            data.reserve(bytes() + 64);
        }
    }

    /// Adds fields, each as its text with what follows it, and its length. One that does not fit is refused, and NULL.
    ///
    /// The usual spelling of the usual types has a loop of its own; any other falls to `push_field`.
    pub(super) fn extend<'a>(
        &mut self,
        mut fields: impl Iterator<Item = Option<(&'a [u8], usize)>>,
        by_hand: bool,
        refused: &mut Vec<Refusal>,
    ) {
        let is_usual = self.marks.is_none() && self.calendar.is_iso();
        loop {
            let (fields, nulls) = (&mut fields, &mut self.nulls);
            let unusual = match (&mut self.values, self.ty) {
                (Values::Varying { offsets, data }, Type::Text) => {
                    return offsets.extend((offsets.len() - 1..).zip(fields).map(|(row, field)| {
                        match field {
                            Some((rest, length)) => append_start(rest, length, data),
                            None => nulls.push(row),
                        }
                        data.len() as i32
                    }));
                }
                (Values::Wide(values), Type::Decimal(precision, scale)) if is_usual => {
                    take_usual(fields, values, nulls, |text| number::parse_usual_decimal(text, precision, scale))
                }
                (Values::Narrow(values), Type::BigInt) if is_usual => {
                    take_usual(fields, values, nulls, number::parse_usual_integer)
                }
                (Values::Narrow(values), Type::Int) if is_usual => take_usual(fields, values, nulls, |text| {
                    number::parse_usual_integer(text).filter(|value| i32::try_from(*value).is_ok())
                }),
                (Values::Narrow(values), Type::Date) if is_usual => {
                    take_usual(fields, values, nulls, calendar::parse_usual_date)
                }
                (Values::Narrow(values), Type::Timestamp) if is_usual => {
                    take_usual(fields, values, nulls, calendar::parse_usual_timestamp)
                }
                _ => fields.next().map(|field| field.map(|(rest, length)| &rest[..length])),
            };
            let Some(field) = unusual else { return };
            if let Err(error) = self.push_field(field, by_hand) {
                refused.push(Refusal { row: self.len(), error });
                self.push_null();
            }
        }
    }

    fn push_field(&mut self, field: Option<&[u8]>, by_hand: bool) -> Result<()> {
        let Some(text) = field.filter(|text| !by_hand || !text.trim_ascii().is_empty()) else {
            self.push_null();
            return Ok(());
        };
        if by_hand
            && matches!(self.ty, Type::Int | Type::BigInt)
            && self.marks.is_none()
            && marks::is_ambiguous_integer(text)
        {
            let error = Error::bad_record("may have a decimal point or a thousands mark")
                .with_cure("give the column the `format` \"1234.56\" or \"1.234,56\"");
            return Err(self.blame(text, &error));
        }
        self.push_text(text)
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

/// Takes fields while `parse` can read them, and returns the first that it cannot.
#[inline(always)]
fn take_usual<'a, N: Default>(
    fields: impl Iterator<Item = Option<(&'a [u8], usize)>>,
    values: &mut Vec<N>,
    nulls: &mut Vec<usize>,
    parse: impl Fn(&[u8]) -> Option<N>,
) -> Option<Option<&'a [u8]>> {
    for field in fields {
        match field.map(|(rest, length)| &rest[..length]) {
            Some(text) => match parse(text) {
                Some(value) => values.push(value),
                None => return Some(Some(text)),
            },
            None => {
                nulls.push(values.len());
                values.push(N::default());
            }
        }
    }
    None
}
