//! Typed columns to their BSON types and back, exactly or not at all.

use bson::raw::RawBinaryRef;
use bson::spec::{BinarySubtype, ElementType};
use bson::{Decimal128, RawBsonRef, RawDocument};
use sprag_core::column::{BatchBuilder, ColumnBuilder, Columns, Type, Value};
use sprag_core::{Error, Result};

use crate::json;
use crate::raw::{self, malformed};

const MILLIS_A_DAY: i64 = 86_400_000;

// A Decimal128 is a sign bit, 14 bits of biased exponent and a coefficient below 10^34.
const COEFFICIENT_BITS: u32 = 113;
const COEFFICIENT_LIMIT: u128 = 10u128.pow(34);
const EXPONENT_BIAS: u128 = 6176;

/// A Decimal128 as units and a scale, if it is an ordinary one. The library's text form is many times slower.
#[inline]
pub(crate) fn decimal_parts(number: Decimal128) -> Option<Value<'static>> {
    let bits = u128::from_le_bytes(number.bytes());
    let (negative, units) = (bits >> 127 == 1, bits & ((1 << COEFFICIENT_BITS) - 1));
    let scale = EXPONENT_BIAS.checked_sub((bits << 1) >> (COEFFICIENT_BITS + 1)).filter(|scale| *scale <= 38)?;
    let is_ordinary = units < COEFFICIENT_LIMIT && !(negative && units == 0);
    is_ordinary.then(|| Value::Decimal(if negative { -units.cast_signed() } else { units.cast_signed() }, scale as u8))
}

/// Reads a Decimal128. Only zeros at the end may be dropped to make it fit.
pub(crate) fn parse_decimal(text: &str) -> Result<Decimal128> {
    text.parse().map_err(|_| {
        Error::bad_record(format!("{text:.60} is no number that MongoDB holds exactly, in 34 significant digits"))
            .with_cure("round it in a transform, or store it as text")
    })
}

/// Appends a column's value, and returns its BSON type. `narrow` says that an integer is an `int`.
#[inline]
pub(crate) fn append_value(value: Value<'_>, narrow: bool, out: &mut Vec<u8>) -> Result<ElementType> {
    let binary = |subtype, bytes: &[u8], out| Ok(raw::value(out, RawBinaryRef { subtype, bytes }.into()));
    let converted = match value {
        Value::Null => RawBsonRef::Null,
        Value::Bool(flag) => flag.into(),
        Value::Int(number) if narrow => RawBsonRef::Int32(number as i32),
        Value::Int(number) => number.into(),
        Value::Double(number) => number.into(),
        Value::Text(text) => text.into(),
        Value::Decimal(units, scale) if units.unsigned_abs() < COEFFICIENT_LIMIT => {
            let exponent = (EXPONENT_BIAS - u128::from(scale)) << COEFFICIENT_BITS;
            Decimal128::from_bytes((u128::from(units < 0) << 127 | exponent | units.unsigned_abs()).to_le_bytes())
                .into()
        }
        Value::Decimal(..) | Value::Numeric(_) => parse_decimal(&value.to_string())?.into(),
        Value::Date(days) => bson::DateTime::from_millis(i64::from(days) * MILLIS_A_DAY).into(),
        Value::Timestamp(micros) | Value::TimestampTz(micros) if micros % 1000 == 0 => {
            bson::DateTime::from_millis(micros / 1000).into()
        }
        Value::Timestamp(_) | Value::TimestampTz(_) => {
            return Err(Error::bad_record(format!("{value} is finer than the milliseconds that MongoDB keeps"))
                .with_cure("cut it with date_trunc('millisecond', ...), or store it as text"));
        }
        Value::Time(_) => return Ok(raw::value(out, value.to_string().as_str().into())),
        Value::Uuid(text) => {
            return binary(BinarySubtype::Uuid, &bson::Uuid::parse_str(text).map_err(Error::bad_record)?.bytes(), out);
        }
        Value::Bytes(bytes) => return binary(BinarySubtype::Generic, bytes, out),
        Value::Json(text) => return json::parse_value(text, out),
    };
    Ok(raw::value(out, converted))
}

/// Reads declared columns out of documents. A path that a document lacks is NULL.
pub(crate) struct Picker {
    pub(crate) columns: Columns,
    picks: Vec<Pick>,
}

struct Pick {
    field: String,
    below: Vec<String>,
    has_zone: bool,
}

impl Picker {
    pub(crate) fn new(columns: &Columns) -> Self {
        let picks = columns.iter().map(|(name, column)| {
            let mut path = column.path.iter().flat_map(|path| path.split('.')).map(str::to_owned);
            let field = path.next().unwrap_or_else(|| name.to_owned());
            Pick { field, below: path.collect(), has_zone: column.zone.is_some() }
        });
        Self { columns: columns.clone(), picks: picks.collect() }
    }

    /// Adds the row for one document, as if it lacked its fields in `hidden`, or fails with a bad record.
    pub(crate) fn push(&self, document: &RawDocument, hidden: &[String], builder: &mut BatchBuilder) -> Result<()> {
        let fields: Vec<_> = document.iter_elements().collect::<Result<_, _>>().map_err(malformed)?;
        // Fields mostly come in the declared order, so the search starts after the last match.
        let mut next = 0;
        builder.push_row(|columns| {
            for (column, pick) in columns.iter_mut().zip(&self.picks) {
                let found = (next..fields.len()).chain(0..next).find(|at| fields[*at].key().as_str() == pick.field);
                let Some(at) = found.filter(|_| !hidden.contains(&pick.field)) else {
                    column.push_null();
                    continue;
                };
                next = at + 1;
                let top = fields[at].value().map_err(malformed)?;
                let value = pick.below.iter().try_fold(top, |value, key| descend(value, key));
                let value = value.map_err(|error| error.about(format_args!("column `{}`", column.name())))?;
                push_value(column, value, pick.has_zone)?;
            }
            Ok(())
        })
    }
}

fn descend<'a>(value: RawBsonRef<'a>, key: &str) -> Result<RawBsonRef<'a>> {
    let found = match (value, key.parse()) {
        (RawBsonRef::Null | RawBsonRef::Undefined, _) => Ok(None),
        (RawBsonRef::Document(document), _) => document.get(key),
        (RawBsonRef::Array(items), Ok(index)) => items.get(index),
        _ => {
            return Err(Error::bad_record(format!(
                "{:.60} is no document with a field `{key}`",
                json::to_text(value)?
            ))
            .with_cure("mend the column's `path`, or read the whole value as json"));
        }
    };
    Ok(found.map_err(malformed)?.unwrap_or(RawBsonRef::Null))
}

#[inline]
fn push_value(column: &mut ColumnBuilder, value: RawBsonRef<'_>, has_zone: bool) -> Result<()> {
    let converted = match (value, column.ty()) {
        (RawBsonRef::Null, _) => Value::Null,
        (_, Type::Json) => return column.push_value(Value::Json(&json::to_text(value)?)),
        (RawBsonRef::Undefined, _) => Value::Null,
        (RawBsonRef::String(text) | RawBsonRef::Symbol(text), _) => Value::Text(text),
        (RawBsonRef::Boolean(flag), _) => Value::Bool(flag),
        (RawBsonRef::Int32(number), _) => Value::Int(number.into()),
        (RawBsonRef::Int64(number), _) => Value::Int(number),
        (RawBsonRef::Double(number), _) => Value::Double(number),
        (RawBsonRef::Decimal128(number), ty) => match decimal_parts(number) {
            Some(plain) => plain,
            None if ty == Type::Numeric => return column.push_text(number.to_string().as_bytes()),
            None => return column.push_value(Value::Numeric(&number.to_string())),
        },
        (RawBsonRef::DateTime(time), ty) => {
            let millis = time.timestamp_millis();
            if chrono::DateTime::from_timestamp_millis(millis).is_none() {
                return Err(Error::bad_record(format!(
                    "column `{}`: the date {millis} is out of range",
                    column.name()
                ))
                .with_cure("read it as json"));
            }
            match ty {
                Type::Date if !has_zone && millis % MILLIS_A_DAY == 0 => Value::Date((millis / MILLIS_A_DAY) as i32),
                Type::Timestamp if !has_zone => Value::Timestamp(millis * 1000),
                _ => Value::TimestampTz(millis * 1000),
            }
        }
        (RawBsonRef::ObjectId(id), Type::Bytes) => return column.push_value(Value::Bytes(&id.bytes())),
        (RawBsonRef::ObjectId(id), _) => return column.push_value(Value::Text(&id.to_hex())),
        (RawBsonRef::Binary(binary), ty) => match (binary.subtype, binary.bytes.try_into()) {
            (BinarySubtype::Uuid, Ok(bytes)) if ty != Type::Bytes => {
                return column.push_value(Value::Uuid(&bson::Uuid::from_bytes(bytes).to_string()));
            }
            _ => Value::Bytes(binary.bytes),
        },
        _ => return column.push_value(Value::Json(&json::to_text(value)?)),
    };
    column.push_value(converted)
}
