//! The text of booleans and of the types that are held as text, and why text does not fit a type.

use base64::Engine;

use super::Type;
use super::number::{self, Misfit};
use crate::{Error, Result};

#[cold]
pub(super) fn misfit(why: Misfit, ty: Type) -> Error {
    match why {
        Misfit::NotANumber => Error::bad_record(format!("is no number of type {ty}"))
            .with_cure("write numbers like -1234.5 and leave missing ones empty, or give the column a `format` that shows its marks, such as \"1.234,56\" or \"1,234.56\""),
        Misfit::TooLarge => Error::bad_record(format!("is too large for {ty}")).with_cure("use a wider type"),
        Misfit::TooPrecise => Error::bad_record(format!("has more digits than {ty} keeps"))
            .with_cure("use a type with more digits, or round it in a transform"),
    }
}

pub(super) fn parse_bool(text: &[u8]) -> Result<bool> {
    let is_one_of = |words: [&str; 5]| words.iter().any(|word| text.trim_ascii().eq_ignore_ascii_case(word.as_bytes()));
    if is_one_of(["true", "t", "1", "yes", "y"]) {
        Ok(true)
    } else if is_one_of(["false", "f", "0", "no", "n"]) {
        Ok(false)
    } else {
        Err(Error::bad_record("is no bool").with_cure("write true or false, yes or no, 1 or 0"))
    }
}

pub(super) fn parse_varying(text: &[u8], ty: Type, bytes_format: Option<&str>, data: &mut Vec<u8>) -> Result<()> {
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
