//! One value, and its text and JSON forms.

use std::fmt;

use super::{Window, append_start, calendar, number};

/// One value of a column, borrowed from it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    /// No value. It is not empty text.
    Null,
    /// A `bool`.
    Bool(bool),
    /// An `int` or `bigint`.
    Int(i64),
    /// A `double`.
    Double(f64),
    /// A `decimal`: units of 10^-scale, and the scale.
    Decimal(i128, u8),
    /// A `numeric`, in plain notation.
    Numeric(&'a str),
    /// A `text`.
    Text(&'a str),
    /// A `date`, in days since 1970.
    Date(i32),
    /// A `time`, in microseconds since midnight.
    Time(i64),
    /// A `timestamp`, in microseconds since 1970.
    Timestamp(i64),
    /// A `timestamptz`, in microseconds since 1970 in UTC.
    TimestampTz(i64),
    /// A `uuid`.
    Uuid(&'a str),
    /// A `bytes`.
    Bytes(&'a [u8]),
    /// A `json`, as its text.
    Json(&'a str),
}

impl Value<'_> {
    /// Appends the text form, which a column of the same type reads back unchanged. NULL appends nothing.
    #[inline(always)]
    pub fn write_text(self, out: &mut Vec<u8>) {
        self.write_unquoted(b' ', out);
    }

    #[inline(always)]
    fn write_unquoted(self, before_time: u8, out: &mut Vec<u8>) {
        match self {
            Self::Null => {}
            Self::Bool(value) => out.extend_from_slice(if value { b"true" } else { b"false" }),
            Self::Int(value) => number::write_integer(value, out),
            Self::Double(value) => number::write_double(value, out),
            Self::Decimal(units, scale) => number::write_scaled(units, scale, out),
            Self::Numeric(text) | Self::Text(text) | Self::Uuid(text) | Self::Json(text) => {
                out.extend_from_slice(text.as_bytes());
            }
            Self::Date(days) => calendar::write_date(days, out),
            Self::Time(micros) => calendar::write_time(micros, out),
            Self::Timestamp(micros) => calendar::write_timestamp(micros, before_time, out),
            Self::TimestampTz(micros) => {
                calendar::write_timestamp(micros, before_time, out);
                out.push(b'Z');
            }
            Self::Bytes(bytes) => {
                out.extend_from_slice(b"\\x");
                out.extend_from_slice(hex::encode(bytes).as_bytes());
            }
        }
    }

    /// Appends the JSON form, on one line. Numbers that JSON lacks, such as NaN, become strings.
    #[inline(always)]
    pub fn write_json(self, out: &mut Vec<u8>) {
        let is_number = match self {
            Self::Null => return out.extend_from_slice(b"null"),
            Self::Text(text) => return write_json_string(text, out),
            Self::Json(text) => return crate::document::write_on_one_line(text, out),
            Self::Bytes(_) => return write_json_string(&self.to_string(), out),
            Self::Bool(_) | Self::Int(_) | Self::Decimal(..) => true,
            Self::Double(value) => value.is_finite(),
            Self::Numeric(text) => text.ends_with(|last: char| last.is_ascii_digit()),
            _ => false,
        };
        if is_number {
            self.write_unquoted(b'T', out);
        } else {
            out.push(b'"');
            self.write_unquoted(b'T', out);
            out.push(b'"');
        }
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Vec::new();
        self.write_text(&mut text);
        f.write_str(&String::from_utf8_lossy(&text))
    }
}

/// Appends `text` as a JSON string, with its quotes.
#[inline]
pub fn write_json_string(text: &str, out: &mut Vec<u8>) {
    out.push(b'"');
    write_escaped(text.as_bytes(), text.len(), out);
    out.push(b'"');
}

/// Appends the first `length` bytes of `text` as the inside of a JSON string.
#[inline]
pub(crate) fn write_escaped(text: &[u8], length: usize, out: &mut Vec<u8>) {
    let mut start = 0;
    while let Some(special) = Window::<2>::find(text, start, length, Window::special_in_json) {
        append_start(&text[start..], special - start, out);
        match text[special] {
            byte @ (b'"' | b'\\') => out.extend_from_slice(&[b'\\', byte]),
            b'\n' => out.extend_from_slice(b"\\n"),
            b'\r' => out.extend_from_slice(b"\\r"),
            b'\t' => out.extend_from_slice(b"\\t"),
            0x08 => out.extend_from_slice(b"\\b"),
            0x0c => out.extend_from_slice(b"\\f"),
            byte => out.extend_from_slice(&[
                b'\\',
                b'u',
                b'0',
                b'0',
                b'0' + (byte >> 4),
                b"0123456789abcdef"[usize::from(byte & 15)],
            ]),
        }
        start = special + 1;
    }
    append_start(&text[start..], length - start, out);
}
