//! SQLite's declared types, which only hint at what a column holds, and its five storage classes.

use rusqlite::types::ValueRef;
use sprag_core::column::{Scalar, Type, Value};

use crate::table::{decimal_type, split_declaration};
use crate::write::Limit;

/// Whether SQLite leaves text as it is in a column of this declared type.
pub(super) fn keeps_text(declared: &str) -> bool {
    let declared = declared.to_lowercase();
    !declared.contains("int") && ["char", "clob", "text"].iter().any(|part| declared.contains(part))
}

pub(crate) fn column_type(declared: &str) -> (Option<Type>, Vec<Limit>) {
    let (words, numbers) = split_declaration(declared);
    let has = |parts: &[&str]| parts.iter().any(|part| words.contains(part));
    let (ty, limit) = match words.as_str() {
        "" | "any" => return (None, vec![Limit::NotNan, Limit::SqliteNumber]),
        "decimal" | "numeric" | "number" | "decimal_text" => decimal_type(&numbers),
        "bool" | "boolean" => (Type::Bool, None),
        "date" => (Type::Date, None),
        "time" => (Type::Time, None),
        "datetime" | "timestamp" | "timestamp without time zone" => (Type::Timestamp, None),
        "timestamptz" | "timestamp with time zone" => (Type::TimestampTz, None),
        "uuid" => (Type::Uuid, None),
        "json" | "jsonb" | "json_text" => (Type::Json, None),
        "bytea" | "binary" | "varbinary" => (Type::Bytes, None),
        _ if has(&["int"]) && !has(&["interval", "point"]) => (Type::BigInt, None),
        _ if has(&["blob"]) => (Type::Bytes, None),
        _ if has(&["real", "floa", "doub"]) => (Type::Double, Some(Limit::NotNan)),
        _ => (Type::Text, None),
    };
    let affinity = match ty {
        _ if keeps_text(declared) => None,
        Type::Decimal(16.., _) | Type::Numeric => Some(Limit::SqliteNumber),
        Type::Text | Type::Json => Some(Limit::SqliteText),
        _ => None,
    };
    (Some(ty), limit.into_iter().chain(affinity).collect())
}

/// An exact number as the integer or double that gives it back, if there is one.
#[inline]
pub(crate) fn exact_number(value: Value<'_>) -> Option<ValueRef<'static>> {
    const POWERS: [f64; 16] = [1., 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
    match value {
        Value::Decimal(units, 0) if let Ok(whole) = i64::try_from(units) => Some(ValueRef::Integer(whole)),
        // Both operands are exact, so the quotient is the nearest double.
        Value::Decimal(units, scale @ ..=15) if units.unsigned_abs() < 10u128.pow(15) => {
            Some(ValueRef::Real(units as i64 as f64 / POWERS[usize::from(scale)]))
        }
        _ => match Scalar::new(Type::BigInt, value).or_else(|_| Scalar::new(Type::Double, value)).ok()?.value() {
            Value::Int(whole) => Some(ValueRef::Integer(whole)),
            Value::Double(real) if real.is_finite() => Some(ValueRef::Real(real)),
            _ => None,
        },
    }
}

/// A value in its storage class. `as_text` keeps exact numbers as their digits.
#[inline(always)]
pub(super) fn stored<'a>(value: Value<'a>, as_text: bool, scratch: &'a mut Vec<u8>) -> ValueRef<'a> {
    match value {
        Value::Null => ValueRef::Null,
        Value::Bool(value) => ValueRef::Integer(value.into()),
        Value::Int(value) => ValueRef::Integer(value),
        Value::Double(value) => ValueRef::Real(value),
        Value::Text(text) | Value::Uuid(text) | Value::Json(text) => ValueRef::Text(text.as_bytes()),
        Value::Bytes(bytes) => ValueRef::Blob(bytes),
        Value::Decimal(..) | Value::Numeric(_) if !as_text && let Some(number) = exact_number(value) => number,
        _ => {
            scratch.clear();
            value.write_text(scratch);
            ValueRef::Text(scratch)
        }
    }
}
