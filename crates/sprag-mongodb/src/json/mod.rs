//! Lossless Extended JSON, straight from and to raw BSON.
//!
//! A value is wrapped only where its plain form would come back as another type.

mod parse;
mod print;
mod wrapper;

pub(crate) use parse::{parse_document, parse_value};
pub(crate) use print::{print_document, to_text};

/// Whether an object that starts with this key stands for one of BSON's other types.
fn is_wrapper(key: &[u8]) -> bool {
    const WRAPPERS: [&str; 17] = [
        "oid",
        "date",
        "numberInt",
        "numberLong",
        "numberDouble",
        "numberDecimal",
        "binary",
        "uuid",
        "code",
        "scope",
        "symbol",
        "timestamp",
        "regularExpression",
        "dbPointer",
        "minKey",
        "maxKey",
        "undefined",
    ];
    key.strip_prefix(b"$").is_some_and(|name| WRAPPERS.iter().any(|wrapper| wrapper.as_bytes() == name))
}

#[cfg(test)]
mod tests;
