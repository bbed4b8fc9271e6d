//! BSON to Extended JSON.

use base64::Engine;
use bson::{Bson, RawBsonRef, RawDocument};
use sprag_core::column::{Value, write_json_string};
use sprag_core::{Error, Result};

use crate::columns::decimal_parts;
use crate::raw::malformed;

/// No server hands out deeper documents.
const MAX_DEPTH: usize = 200;

/// The milliseconds from 1970 to the year 10000, which Extended JSON spells in ISO 8601.
const SPELLED_DATES: std::ops::Range<i64> = 0..253_402_300_800_000;

/// Appends a document, less its top-level fields in `hidden`.
pub(crate) fn print_document(document: &RawDocument, hidden: &[String], out: &mut Vec<u8>) -> Result<()> {
    object(document, hidden, 0, out)
}

/// Any value as text.
pub(crate) fn to_text<'a>(value: impl Into<RawBsonRef<'a>>) -> Result<String> {
    let mut out = Vec::new();
    any(value.into(), 0, &mut out)?;
    String::from_utf8(out).map_err(Error::fatal)
}

fn deeper(depth: usize) -> Result<usize> {
    if depth == MAX_DEPTH {
        return Err(Error::bad_record(format!("the document is nested more than {MAX_DEPTH} levels deep")));
    }
    Ok(depth + 1)
}

fn object(document: &RawDocument, hidden: &[String], depth: usize, out: &mut Vec<u8>) -> Result<()> {
    let depth = deeper(depth)?;
    out.push(b'{');
    let start = out.len();
    for element in document.iter_elements() {
        let element = element.map_err(malformed)?;
        let key = element.key().as_str();
        if hidden.iter().any(|name| name == key) {
            continue;
        }
        if out.len() > start {
            out.push(b',');
        }
        if out.len() == start && super::is_wrapper(key.as_bytes()) {
            // A field that merely has a wrapper's name. The escape is the same JSON, and tells the parser so.
            out.extend_from_slice(format!("\"\\u0024{}\"", &key[1..]).as_bytes());
        } else {
            write_json_string(key, out);
        }
        out.push(b':');
        any(element.value().map_err(malformed)?, depth, out)?;
    }
    out.push(b'}');
    Ok(())
}

/// Kept apart from the recursion, as its inlined formatting needs a large stack frame.
fn scalar(value: RawBsonRef<'_>, out: &mut Vec<u8>) -> Result<()> {
    match value {
        RawBsonRef::String(text) => write_json_string(text, out),
        RawBsonRef::Null => Value::Null.write_json(out),
        RawBsonRef::Boolean(flag) => Value::Bool(flag).write_json(out),
        RawBsonRef::Int32(number) => Value::Int(number.into()).write_json(out),
        RawBsonRef::Int64(number) if i32::try_from(number).is_err() => Value::Int(number).write_json(out),
        RawBsonRef::Int64(number) => wrapped("$numberLong", Value::Int(number), out),
        RawBsonRef::Double(number) if number.is_finite() => Value::Double(number).write_json(out),
        RawBsonRef::Double(number) => wrapped("$numberDouble", Value::Double(number), out),
        RawBsonRef::Decimal128(number) => match decimal_parts(number) {
            Some(plain) => wrapped("$numberDecimal", plain, out),
            None => wrapped("$numberDecimal", Value::Numeric(&number.to_string()), out),
        },
        RawBsonRef::ObjectId(id) => {
            let mut text = *br#"{"$oid":"000000000000000000000000"}"#;
            hex::encode_to_slice(id.bytes(), &mut text[9..33]).map_err(Error::fatal)?;
            out.extend_from_slice(&text);
        }
        RawBsonRef::DateTime(time) => {
            out.extend_from_slice(br#"{"$date":"#);
            match time.timestamp_millis() {
                millis if SPELLED_DATES.contains(&millis) => Value::TimestampTz(millis * 1000).write_json(out),
                millis => wrapped("$numberLong", Value::Int(millis), out),
            }
            out.push(b'}');
        }
        RawBsonRef::Binary(binary) => {
            let (text, subtype) = (base64::prelude::BASE64_STANDARD.encode(binary.bytes), u8::from(binary.subtype));
            out.extend_from_slice(
                format!(r#"{{"$binary":{{"base64":"{text}","subType":"{subtype:02x}"}}}}"#).as_bytes(),
            );
        }
        rare => {
            let json = Bson::try_from(rare).map_err(malformed)?.into_relaxed_extjson();
            serde_json::to_writer(out, &json).map_err(Error::fatal)?;
        }
    }
    Ok(())
}

fn any(value: RawBsonRef<'_>, depth: usize, out: &mut Vec<u8>) -> Result<()> {
    match value {
        RawBsonRef::Document(document) => object(document, &[], depth, out)?,
        RawBsonRef::Array(items) => {
            out.push(b'[');
            for (index, item) in items.into_iter().enumerate() {
                if index > 0 {
                    out.push(b',');
                }
                any(item.map_err(malformed)?, deeper(depth)?, out)?;
            }
            out.push(b']');
        }
        RawBsonRef::JavaScriptCodeWithScope(code) => {
            out.extend_from_slice(br#"{"$code":"#);
            write_json_string(code.code, out);
            out.extend_from_slice(br#","$scope":"#);
            object(code.scope, &[], depth, out)?;
            out.push(b'}');
        }
        other => scalar(other, out)?,
    }
    Ok(())
}

fn wrapped(wrapper: &str, number: Value<'_>, out: &mut Vec<u8>) {
    out.extend_from_slice(b"{\"");
    out.extend_from_slice(wrapper.as_bytes());
    out.extend_from_slice(b"\":\"");
    number.write_text(out);
    out.extend_from_slice(b"\"}");
}
