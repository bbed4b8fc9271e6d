//! From CQL's bytes to sprag's values.

use std::io::Write;
use std::net::IpAddr;

use scylla::frame::response::result::{CollectionType, ColumnType, NativeType as Native};
use sprag_core::column::{Scalar, Type, Value, write_json_string};
use sprag_core::{Classify, Error, Result};

use super::number::{self, MAX_DIGITS};
use super::{CqlType, EPOCH_DAY, duration};
use crate::cells::Cells;

/// The type of the column that carries values of a CQL type.
pub fn carried_as(ty: &CqlType) -> Type {
    let ColumnType::Native(native) = ty else { return Type::Json };
    match native {
        Native::Boolean => Type::Bool,
        Native::TinyInt | Native::SmallInt | Native::Int => Type::Int,
        Native::BigInt | Native::Counter => Type::BigInt,
        Native::Float | Native::Double => Type::Double,
        Native::Varint | Native::Decimal => Type::Numeric,
        Native::Date => Type::Date,
        Native::Time => Type::Time,
        Native::Timestamp => Type::TimestampTz,
        Native::Uuid | Native::Timeuuid => Type::Uuid,
        Native::Blob => Type::Bytes,
        _ => Type::Text,
    }
}

/// A cell's value, which may borrow `scratch`. What the carrying type cannot hold comes as text.
#[inline]
pub fn decode<'a>(ty: &CqlType, cell: Option<&'a [u8]>, scratch: &'a mut Vec<u8>) -> Result<Value<'a>> {
    let Some(bytes) = cell else { return Ok(Value::Null) };
    scratch.clear();
    let ColumnType::Native(native) = ty else {
        write_json(ty, cell, scratch)?;
        return text(scratch).map(Value::Json);
    };
    let int = || number::read_int(bytes).and_then(|wide| i64::try_from(wide).ok()).ok_or_else(malformed);
    Ok(match native {
        Native::Blob => Value::Bytes(bytes),
        Native::Text | Native::Ascii => Value::Text(text(bytes)?),
        // Even a number can be empty, which is not NULL.
        _ if bytes.is_empty() => Value::Text(""),
        Native::Boolean => Value::Bool(bytes[0] != 0),
        Native::TinyInt | Native::SmallInt | Native::Int | Native::BigInt | Native::Counter => Value::Int(int()?),
        Native::Float => Value::Double(number::widen(f32::from_be_bytes(sized(bytes)?))),
        Native::Double => Value::Double(f64::from_be_bytes(sized(bytes)?)),
        Native::Varint => numeric(bytes, 0, scratch)?,
        Native::Decimal => {
            let (scale, units) = bytes.split_first_chunk().ok_or_else(malformed)?;
            numeric(units, i32::from_be_bytes(*scale), scratch)?
        }
        Native::Date => Value::Date((u32::from_be_bytes(sized(bytes)?) ^ EPOCH_DAY).cast_signed()),
        Native::Time => match int()? {
            nanos if nanos % 1000 == 0 => Value::Time(nanos / 1000),
            nanos => {
                Value::Time(nanos / 1_000_000_000 * 1_000_000).write_text(scratch);
                spell(format_args!(".{:09}", nanos % 1_000_000_000), scratch)?
            }
        },
        Native::Timestamp => match int()?.checked_mul(1000) {
            Some(micros) => Value::TimestampTz(micros),
            None => spell(int()?, scratch)?,
        },
        Native::Uuid | Native::Timeuuid => {
            scratch.resize(uuid::fmt::Hyphenated::LENGTH, 0);
            Value::Uuid(uuid::Uuid::from_bytes(sized(bytes)?).hyphenated().encode_lower(scratch))
        }
        Native::Inet => spell(sized::<4>(bytes).map(IpAddr::from).or(sized::<16>(bytes).map(IpAddr::from))?, scratch)?,
        Native::Duration => spell(duration::text(bytes).ok_or_else(malformed)?, scratch)?,
        _ => return Err(unknown(ty)),
    })
}

fn numeric<'a>(units: &[u8], scale: i32, scratch: &'a mut Vec<u8>) -> Result<Value<'a>> {
    if let (Some(units), Ok(scale @ 0..=38)) = (number::read_int(units), u8::try_from(scale)) {
        Value::Decimal(units, scale).write_text(scratch);
    } else {
        let digits = number::varint_text(units)
            .ok_or_else(|| Error::bad_record(format!("a number has more than {MAX_DIGITS} digits")))?;
        Scalar::new(Type::Numeric, Value::Text(&format!("{digits}e{}", -i64::from(scale))))?
            .value()
            .write_text(scratch);
    }
    text(scratch).map(Value::Numeric)
}

fn write_json(ty: &CqlType, cell: Option<&[u8]>, out: &mut Vec<u8>) -> Result<()> {
    let start = out.len();
    let brackets = match (ty, cell) {
        (ColumnType::Native(_), _) | (_, None) => {
            decode(ty, cell, &mut Vec::new())?.write_json(out);
            return Ok(());
        }
        (ColumnType::Collection { typ: CollectionType::List(item) | CollectionType::Set(item), .. }, Some(bytes)) => {
            counted(bytes).try_for_each(|cell| write_item(item, cell, out))?;
            b"[]"
        }
        (ColumnType::Collection { typ: CollectionType::Map(key, value), .. }, Some(bytes)) => {
            let (mut cells, mut scratch) = (counted(bytes), Vec::new());
            while let Some(cell) = cells.next() {
                let name = decode(key, cell, &mut scratch)?.to_string();
                write_field(&name, value, cells.next().ok_or_else(malformed)?, out)?;
            }
            b"{}"
        }
        // A value may end early, if it was written before its type grew.
        (ColumnType::Tuple(items), Some(bytes)) => {
            let mut cells = Cells(bytes);
            items.iter().try_for_each(|item| write_item(item, cells.next().flatten(), out))?;
            b"[]"
        }
        (ColumnType::UserDefinedType { definition, .. }, Some(bytes)) => {
            let mut cells = Cells(bytes);
            let mut fields = definition.field_types.iter();
            fields.try_for_each(|(name, ty)| write_field(name, ty, cells.next().flatten(), out))?;
            b"{}"
        }
        (ColumnType::Vector { typ: item, dimensions }, Some(mut bytes)) => {
            for _ in 0..*dimensions {
                let length = item.type_size_for_vector().or_else(|| number::read_vint(&mut bytes)?.try_into().ok());
                write_item(
                    item,
                    Some(length.and_then(|length| bytes.split_off(..length)).ok_or_else(malformed)?),
                    out,
                )?;
            }
            b"[]"
        }
        _ => return Err(unknown(ty)),
    };
    // The first item's comma becomes the opening bracket.
    match out.get_mut(start) {
        Some(comma) => *comma = brackets[0],
        None => out.push(brackets[0]),
    }
    out.push(brackets[1]);
    Ok(())
}

fn write_item(ty: &CqlType, cell: Option<&[u8]>, out: &mut Vec<u8>) -> Result<()> {
    out.push(b',');
    write_json(ty, cell, out)
}

fn write_field(name: &str, ty: &CqlType, cell: Option<&[u8]>, out: &mut Vec<u8>) -> Result<()> {
    out.push(b',');
    write_json_string(name, out);
    out.push(b':');
    write_json(ty, cell, out)
}

/// The cells that follow a collection's count.
fn counted(bytes: &[u8]) -> Cells<'_> {
    Cells(bytes.get(4..).unwrap_or_default())
}

fn spell(value: impl std::fmt::Display, scratch: &mut Vec<u8>) -> Result<Value<'_>> {
    write!(scratch, "{value}")?;
    text(scratch).map(Value::Text)
}

#[inline]
fn text(bytes: &[u8]) -> Result<&str> {
    std::str::from_utf8(bytes).or_bad_record()
}

fn sized<const N: usize>(bytes: &[u8]) -> Result<[u8; N]> {
    bytes.try_into().map_err(|_| malformed())
}

fn malformed() -> Error {
    Error::bad_record("the stored value does not fit its CQL type")
}

pub(super) fn unknown(ty: &CqlType) -> Error {
    Error::fatal(format!("the CQL type {ty:?} is not supported")).with_cure("leave that column out")
}
