//! The objects that stand for BSON's other types, such as `{"$oid": "..."}`.

use base64::Engine;
use bson::oid::ObjectId;
use bson::raw::{RawBinaryRef, RawJavaScriptCodeWithScopeRef};
use bson::spec::ElementType;
use bson::{Bson, RawBson, RawBsonRef, RawDocument};
use sprag_core::column::Value;
use sprag_core::{Error, Result};

use crate::columns::{append_value, parse_decimal};
use crate::raw::{self, malformed};

/// Appends the value that `wrapper` stands for. `json` is the wrapper as written.
pub(super) fn unwrap(wrapper: &RawDocument, json: &str, out: &mut Vec<u8>) -> Result<ElementType> {
    use RawBsonRef::{Document, Int32, Int64, String};

    let invalid = || {
        Error::bad_record(format!("{json:.80} is no valid Extended JSON"))
            .with_cure("mend it; if it is an ordinary field, write its `$` as \\u0024")
    };
    let mut fields = wrapper.iter().map(|field| field.map(|(key, value)| (key.as_str(), value)).map_err(malformed));
    let fields = (fields.next().transpose()?, fields.next().transpose()?, fields.next().transpose()?);
    let value = match fields {
        (Some(("$oid", String(text))), None, _) => ObjectId::parse_str(text).map_err(|_| invalid())?.into(),
        (Some(("$numberInt", String(text))), None, _) => Int32(text.parse().map_err(|_| invalid())?),
        (Some(("$numberLong", String(text))), None, _) => Int64(text.parse().map_err(|_| invalid())?),
        (Some(("$numberDecimal", String(text))), None, _) => parse_decimal(text)?.into(),
        (Some(("$numberDouble", String(text))), None, _) => {
            let fits = |number: &f64| number.is_finite() || !text.contains(|letter: char| letter.is_ascii_digit());
            text.parse().ok().filter(fits).ok_or_else(invalid)?.into()
        }
        (Some(("$date", Int32(millis))), None, _) => bson::DateTime::from_millis(millis.into()).into(),
        (Some(("$date", Int64(millis))), None, _) => bson::DateTime::from_millis(millis).into(),
        (Some(("$date", String(text))), None, _) => {
            let time = chrono::DateTime::parse_from_rfc3339(text).or_else(|_| text.parse()).ok();
            let time = time.filter(|time| time.timestamp_subsec_nanos() < 1_000_000_000).ok_or_else(|| {
                invalid().with_cure("write a date like 2024-05-31T12:00:00Z, with its time and its zone")
            })?;
            // Rounding up keeps a fraction of a microsecond from passing as none.
            let micros = time.timestamp_micros() | i64::from(time.timestamp_subsec_nanos() % 1000 != 0);
            return append_value(Value::TimestampTz(micros), false, out);
        }
        (Some(("$binary", Document(parts))), None, _) if parts.iter().count() == 2 => {
            let parts = parts.get_str("base64").ok().zip(parts.get_str("subType").ok());
            return parts.and_then(|(text, subtype)| binary(text, subtype, out)).ok_or_else(invalid);
        }
        (Some(("$binary", String(text))), Some(("$type", String(subtype))), None) => {
            return binary(text, subtype, out).ok_or_else(invalid);
        }
        (Some(("$code", String(code))), Some(("$scope", Document(scope))), None)
        | (Some(("$scope", Document(scope))), Some(("$code", String(code))), None) => {
            RawBsonRef::JavaScriptCodeWithScope(RawJavaScriptCodeWithScopeRef { code, scope })
        }
        (Some(("$date", _)), ..) => return Err(invalid()),
        _ => {
            let rare = serde_json::from_str::<serde_json::Value>(json).ok().and_then(|json| Bson::try_from(json).ok());
            let rare =
                rare.filter(|value| value.as_document().is_none()).and_then(|value| RawBson::try_from(value).ok());
            return Ok(raw::value(out, rare.ok_or_else(invalid)?.as_raw_bson_ref()));
        }
    };
    Ok(raw::value(out, value))
}

fn binary(text: &str, subtype: &str, out: &mut Vec<u8>) -> Option<ElementType> {
    let (bytes, subtype) = (base64::prelude::BASE64_STANDARD.decode(text).ok()?, u8::from_str_radix(subtype, 16).ok()?);
    Some(raw::value(out, RawBinaryRef { subtype: subtype.into(), bytes: &bytes }.into()))
}
