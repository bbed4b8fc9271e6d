//! From sprag's values to CQL's bytes.

use std::fmt::Display;
use std::net::IpAddr;

use arrow::array::ArrayRef;
use scylla::frame::response::result::{ColumnSpec, ColumnType, NativeType as Native};
use sprag_core::column::{Column, ColumnBuilder, ColumnView, Scalar, Type, Value, convert};
use sprag_core::{Error, ErrorKind, Refusal, Result};

use super::number::{self, MAX_DIGITS};
use super::{CqlType, EPOCH_DAY, carried_as, duration};
use crate::cells;

/// Makes the cells of one marker.
pub struct Encoder {
    pub name: String,
    pub ty: CqlType,
    /// The zone of times that have no offset.
    zone: Option<String>,
}

impl Encoder {
    pub fn new(spec: &ColumnSpec<'_>, zone: Option<&str>) -> Self {
        Self { name: spec.name().to_owned(), ty: spec.typ().clone().into_owned(), zone: zone.map(str::to_owned) }
    }

    /// Parses a column of text all at once, which is faster than value by value. Others stay as they are.
    pub fn parse_all(&self, array: &ArrayRef, from: Type, refused: &mut Vec<Refusal>) -> Result<(Type, ArrayRef)> {
        let to = match carried_as(&self.ty) {
            to if from == Type::Text && !matches!(to, Type::Time | Type::Json) => to,
            _ => from,
        };
        Ok((to, convert(&self.name, array, from, &self.column(to), refused)?))
    }

    /// Appends a value's cell.
    #[inline]
    pub fn push(&self, value: Value<'_>, out: &mut Vec<u8>) -> Result<()> {
        cells::push_with(out, |out| match (&self.ty, value) {
            (_, Value::Null) => Ok(false),
            (ColumnType::Native(Native::Text), Value::Json(json)) => {
                out.extend_from_slice(json.as_bytes());
                Ok(true)
            }
            (ty, Value::Json(json)) => self.write_json(ty, json, out),
            (ColumnType::Native(native), _) => self.write_native(native, value, out).map(|()| true),
            (ty, Value::Text(json)) => self.write_json(ty, json.trim(), out),
            _ => Err(self.misfit(value, "is no JSON array or object")),
        })
    }

    /// Appends a job parameter's cell.
    pub fn push_parameter(&self, parameter: &Scalar, out: &mut Vec<u8>) -> Result<()> {
        self.push(parameter.value(), out).map_err(|error| error.about("a parameter").with_kind(ErrorKind::Fatal))
    }

    /// Appends the cell of a document's field.
    pub fn push_json(&self, json: &str, out: &mut Vec<u8>) -> Result<()> {
        cells::push_with(out, |out| self.write_json(&self.ty, json, out))
    }

    pub(super) fn write_native(&self, ty: &Native, value: Value<'_>, out: &mut Vec<u8>) -> Result<()> {
        let too_large = |name| self.misfit(value, format!("is too large for {name}")).with_cure("use a wider type");
        match (ty, value) {
            (Native::Ascii, Value::Text(text)) if !text.is_ascii() => {
                return Err(self.misfit(value, "is not ASCII").with_cure("make the column `text`"));
            }
            (Native::Text | Native::Ascii, Value::Text(text)) => out.extend_from_slice(text.as_bytes()),
            (Native::Text, _) => value.write_text(out),
            (Native::Blob, Value::Bytes(bytes)) => out.extend_from_slice(bytes),
            (Native::Boolean, Value::Bool(flag)) => out.push(flag.into()),
            (Native::TinyInt, Value::Int(int)) => {
                out.extend(i8::try_from(int).map_err(|_| too_large("tinyint"))?.to_be_bytes());
            }
            (Native::SmallInt, Value::Int(int)) => {
                out.extend(i16::try_from(int).map_err(|_| too_large("smallint"))?.to_be_bytes());
            }
            (Native::Int, Value::Int(int)) => {
                out.extend(i32::try_from(int).map_err(|_| too_large("int"))?.to_be_bytes())
            }
            (Native::BigInt | Native::Counter, Value::Int(int)) => out.extend(int.to_be_bytes()),
            (Native::Double, Value::Double(double)) => out.extend(double.to_be_bytes()),
            (Native::Float, Value::Double(double)) => {
                let float = number::narrow(double).ok_or_else(|| {
                    self.misfit(value, "would change as a float").with_cure("make the column `double`, or round it")
                })?;
                out.extend(float.to_be_bytes());
            }
            (Native::Varint, Value::Int(int)) => number::write_varint(int.into(), out),
            (Native::Decimal, Value::Decimal(units, scale)) => {
                out.extend(i32::from(scale).to_be_bytes());
                number::write_varint(units, out);
            }
            (Native::Varint | Native::Decimal, Value::Numeric(text)) => {
                let (whole, mut fraction) = text.split_once('.').unwrap_or((text, ""));
                if *ty == Native::Decimal {
                    out.extend((fraction.len() as i32).to_be_bytes());
                } else if !std::mem::take(&mut fraction).trim_matches('0').is_empty() {
                    return Err(self.misfit(value, "is no whole number").with_cure("make the column `decimal`"));
                }
                number::write_varint_text(&[whole, fraction].concat(), out)
                    .ok_or_else(|| self.misfit(value, format!("is no finite number of up to {MAX_DIGITS} digits")))?;
            }
            (Native::Date, Value::Date(days)) => out.extend((days.cast_unsigned() ^ EPOCH_DAY).to_be_bytes()),
            (Native::Time, Value::Time(micros)) => out.extend(micros.saturating_mul(1000).to_be_bytes()),
            (Native::Time, Value::Text(text)) => {
                let (text, nanos) = split_nanoseconds(text.trim());
                self.converted(Value::Text(text), Type::Time, |time| {
                    let Value::Time(micros) = time else { return Err(self.misfit(value, "is no time")) };
                    out.extend((micros * 1000 + nanos).to_be_bytes());
                    Ok(())
                })?;
            }
            (Native::Timestamp, Value::TimestampTz(micros)) if micros % 1000 != 0 => {
                let cure = "round it in a transform, as with date_trunc('millisecond', ...)";
                return Err(self.misfit(value, "is finer than the milliseconds that Cassandra keeps").with_cure(cure));
            }
            (Native::Timestamp, Value::TimestampTz(micros)) => out.extend((micros / 1000).to_be_bytes()),
            (Native::Uuid | Native::Timeuuid, Value::Uuid(text)) => {
                let uuid = uuid::Uuid::try_parse(text).map_err(|_| self.misfit(value, "is no uuid"))?;
                if *ty == Native::Timeuuid && uuid.get_version_num() != 1 {
                    return Err(self.misfit(value, "is no uuid of version 1").with_cure("make the column `uuid`"));
                }
                out.extend(uuid.as_bytes());
            }
            (Native::Inet, Value::Text(text)) => match text.trim().parse() {
                Ok(IpAddr::V4(address)) => out.extend(address.octets()),
                Ok(IpAddr::V6(address)) => out.extend(address.octets()),
                Err(_) => return Err(self.misfit(value, "is no IP address")),
            },
            (Native::Duration, Value::Text(text)) => duration::write(text, out).ok_or_else(|| {
                self.misfit(value, "is no duration").with_cure("write it like 1y2mo3d4h5m6s or P1DT2H")
            })?,
            _ => {
                let cql = ColumnType::Native(ty.clone());
                self.converted(value, carried_as(&cql), |carried| match carried {
                    _ if std::mem::discriminant(&carried) == std::mem::discriminant(&value) => {
                        Err(super::decode::unknown(&cql))
                    }
                    _ => self.write_native(ty, carried, out),
                })?;
            }
        }
        Ok(())
    }

    /// Hands `then` the value as type `to`, if that can hold it exactly.
    fn converted(&self, value: Value<'_>, to: Type, then: impl FnOnce(Value<'_>) -> Result<()>) -> Result<()> {
        let mut builder = ColumnBuilder::new(&self.name, &self.column(to), 1)?;
        builder.push_value(value)?;
        then(ColumnView::new(to, &builder.finish()?)?.value(0))
    }

    fn column(&self, ty: Type) -> Column {
        Column { zone: self.zone.clone().filter(|_| ty == Type::TimestampTz), ..ty.into() }
    }

    #[cold]
    pub(super) fn misfit(&self, value: impl Display, why: impl Display) -> Error {
        let mut shown = value.to_string();
        if let Some((end, _)) = shown.char_indices().nth(60) {
            shown.replace_range(end.., "…");
        }
        Error::bad_record(format!("column `{}`: {shown:?} {why}", self.name)).with_cure("mend the value")
    }
}

/// Takes the seventh to ninth digits of a time's fraction off its text.
fn split_nanoseconds(time: &str) -> (&str, i64) {
    match time.split_once('.') {
        Some((_, digits)) if (7..=9).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_digit()) => {
            let nanos = digits[6..].bytes().chain([b'0'; 2]).take(3);
            (&time[..time.len() + 6 - digits.len()], nanos.fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0')))
        }
        _ => (time, 0),
    }
}
