//! Writing BSON into a plain buffer, and finding values in it.

use bson::spec::{BinarySubtype, ElementType};
use bson::{RawBsonRef, RawDocument, RawDocumentBuf, cstr};
use sprag_core::{Error, Result};

/// Appends a document or array whose elements come from `fill`.
#[inline]
pub(crate) fn document(out: &mut Vec<u8>, fill: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
    let start = out.len();
    out.extend_from_slice(&[0; 4]);
    fill(out)?;
    out.push(0);
    set_length(out, start, start);
    Ok(())
}

/// Stores at `at` how many bytes there are from `from` on.
#[inline]
pub(crate) fn set_length(out: &mut [u8], at: usize, from: usize) {
    let length = (out.len() - from) as u32;
    out[at..at + 4].copy_from_slice(&length.to_le_bytes());
}

/// Appends an element whose value, and so its type, comes from `value`. `key` holds no NUL.
#[inline]
pub(crate) fn element(
    out: &mut Vec<u8>,
    key: &str,
    value: impl FnOnce(&mut Vec<u8>) -> Result<ElementType>,
) -> Result<()> {
    let start = out.len();
    out.push(0);
    out.extend_from_slice(key.as_bytes());
    out.push(0);
    out[start] = value(out)? as u8;
    Ok(())
}

/// Appends an element that holds a document or an array.
pub(crate) fn nested(
    out: &mut Vec<u8>,
    key: &str,
    ty: ElementType,
    fill: impl FnOnce(&mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    element(out, key, |out| document(out, fill).map(|()| ty))
}

/// Appends a value without its key, and returns its type.
#[inline]
pub(crate) fn value(out: &mut Vec<u8>, value: RawBsonRef<'_>) -> ElementType {
    match value {
        RawBsonRef::Null => {}
        RawBsonRef::Boolean(flag) => out.push(flag.into()),
        RawBsonRef::Int32(number) => out.extend_from_slice(&number.to_le_bytes()),
        RawBsonRef::Int64(number) => out.extend_from_slice(&number.to_le_bytes()),
        RawBsonRef::Double(number) => out.extend_from_slice(&number.to_le_bytes()),
        RawBsonRef::Decimal128(number) => out.extend_from_slice(&number.bytes()),
        RawBsonRef::DateTime(time) => out.extend_from_slice(&time.timestamp_millis().to_le_bytes()),
        RawBsonRef::ObjectId(id) => out.extend_from_slice(&id.bytes()),
        RawBsonRef::Document(document) => out.extend_from_slice(document.as_bytes()),
        RawBsonRef::String(text) => {
            out.extend_from_slice(&(text.len() as u32 + 1).to_le_bytes());
            out.extend_from_slice(text.as_bytes());
            out.push(0);
        }
        RawBsonRef::Binary(binary) if binary.subtype != BinarySubtype::BinaryOld => {
            out.extend_from_slice(&(binary.bytes.len() as u32).to_le_bytes());
            out.push(binary.subtype.into());
            out.extend_from_slice(binary.bytes);
        }
        rare => {
            let mut holder = RawDocumentBuf::new();
            holder.append(cstr!(""), rare);
            // The length, the type and the empty key come before the value, and a NUL after it.
            out.extend_from_slice(&holder.as_bytes()[6..holder.as_bytes().len() - 1]);
        }
    }
    value.element_type()
}

/// Appends an element.
#[inline]
pub(crate) fn field(out: &mut Vec<u8>, key: &str, content: RawBsonRef<'_>) -> Result<()> {
    element(out, key, |out| Ok(value(out, content)))
}

/// Views bytes as a document.
#[inline]
pub(crate) fn view(bytes: &[u8]) -> Result<&RawDocument> {
    RawDocument::from_bytes(bytes).map_err(malformed)
}

/// The value at a dotted path. An array on the way is returned in its place, as the path then has no one value.
pub(crate) fn lookup<'a>(document: &'a RawDocument, path: &str) -> Result<Option<RawBsonRef<'a>>> {
    let Some((first, rest)) = path.split_once('.') else { return document.get(path).map_err(malformed) };
    match document.get(first).map_err(malformed)? {
        Some(RawBsonRef::Document(inner)) => lookup(inner, rest),
        array @ Some(RawBsonRef::Array(_)) => Ok(array),
        _ => Ok(None),
    }
}

#[cold]
pub(crate) fn malformed(error: bson::error::Error) -> Error {
    Error::bad_record(format!("the document is no valid BSON: {error}")).with_cure("mend it in the collection")
}
