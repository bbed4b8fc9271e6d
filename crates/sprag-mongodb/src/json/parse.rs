//! Extended JSON to BSON, in one pass. serde's parsers hand over a number only after rounding it.

use std::borrow::Cow;

use bson::RawBsonRef;
use bson::spec::ElementType;
use sprag_core::column::{Scalar, Type, Value};
use sprag_core::{Error, Result};

use crate::columns::parse_decimal;
use crate::raw;

/// The server stores nothing deeper.
const MAX_DEPTH: usize = 180;

/// Every number of this many digits comes back from a double unchanged.
const DOUBLE_DIGITS: usize = 15;

/// Appends the document that `json` spells.
pub(crate) fn parse_document(json: &str, out: &mut Vec<u8>) -> Result<()> {
    let mut parser = Parser { json, at: 0, depth: 0 };
    if !parser.takes(b'{') {
        return Err(Error::bad_record("a MongoDB document must be a JSON object").with_cure("put the value in a field"));
    }
    parser.fields(out)?;
    parser.end()
}

/// Appends the value that `json` spells, and returns its type.
pub(crate) fn parse_value(json: &str, out: &mut Vec<u8>) -> Result<ElementType> {
    let mut parser = Parser { json, at: 0, depth: 1 };
    let ty = parser.value(out)?;
    parser.end().map(|()| ty)
}

struct Parser<'a> {
    json: &'a str,
    at: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn rest(&self) -> &'a [u8] {
        &self.json.as_bytes()[self.at..]
    }

    /// The next byte that is no white space.
    #[inline]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match self.json.as_bytes().get(self.at) {
                Some(b' ' | b'\t' | b'\r' | b'\n') => self.at += 1,
                other => return other.copied(),
            }
        }
    }

    #[inline]
    fn takes(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    #[inline]
    fn expect(&mut self, byte: u8) -> Result<()> {
        if self.takes(byte) { Ok(()) } else { Err(self.unexpected(&format!("`{}`", char::from(byte)))) }
    }

    fn end(&mut self) -> Result<()> {
        self.peek().map_or(Ok(()), |_| Err(self.unexpected("the end")))
    }

    #[cold]
    fn unexpected(&self, wanted: &str) -> Error {
        Error::bad_record(format!("this is no JSON: expected {wanted} at byte {}", self.at + 1)).with_cure("mend it")
    }

    /// The items up to `closing`, as one BSON document.
    #[inline]
    fn items(
        &mut self,
        closing: u8,
        out: &mut Vec<u8>,
        mut item: impl FnMut(&mut Self, &mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(Error::bad_record(format!("the document is nested more than {MAX_DEPTH} levels deep"))
                .with_cure("MongoDB stores no more; flatten it"));
        }
        raw::document(out, |out| {
            if self.takes(closing) {
                return Ok(());
            }
            loop {
                item(self, out)?;
                if !self.takes(b',') {
                    return self.expect(closing);
                }
            }
        })?;
        self.depth -= 1;
        Ok(())
    }

    fn fields(&mut self, out: &mut Vec<u8>) -> Result<()> {
        self.items(b'}', out, |parser, out| {
            let key = parser.string()?;
            // Only an escape can spell a NUL.
            if matches!(&key, Cow::Owned(key) if key.contains('\0')) {
                return Err(Error::bad_record(format!("the field name {key:?} holds a NUL, which BSON cannot store"))
                    .with_cure("rename the field"));
            }
            parser.expect(b':')?;
            raw::element(out, &key, |out| parser.value(out)).map_err(|error| match parser.depth {
                // The path of a document that is too deep would fill the screen.
                depth if depth > MAX_DEPTH => error,
                _ => error.about(format_args!("field `{key}`")),
            })
        })
    }

    #[inline]
    fn value(&mut self, out: &mut Vec<u8>) -> Result<ElementType> {
        match self.peek() {
            Some(b'"') => Ok(raw::value(out, RawBsonRef::String(&self.string()?))),
            Some(b'-' | b'0'..=b'9') => Ok(raw::value(out, self.number()?)),
            Some(b'{') => self.object(out),
            Some(b'[') => self.array(out),
            _ => {
                let words = [("null", RawBsonRef::Null), ("true", true.into()), ("false", false.into())];
                let found = words.into_iter().find(|(word, _)| self.rest().starts_with(word.as_bytes()));
                let (word, value) = found.ok_or_else(|| self.unexpected("a value"))?;
                self.at += word.len();
                Ok(raw::value(out, value))
            }
        }
    }

    fn object(&mut self, out: &mut Vec<u8>) -> Result<ElementType> {
        let (text_start, start) = (self.at, out.len());
        self.at += 1;
        // The key as written counts: with its `$` escaped, it is an ordinary field.
        let is_wrapper = self.peek() == Some(b'"')
            && self.rest().starts_with(b"\"$")
            && self.rest()[1..].split(|byte| *byte == b'"').next().is_some_and(super::is_wrapper);
        self.fields(out)?;
        if !is_wrapper {
            return Ok(ElementType::EmbeddedDocument);
        }
        let wrapper = out.split_off(start);
        super::wrapper::unwrap(raw::view(&wrapper)?, &self.json[text_start..self.at], out)
    }

    fn array(&mut self, out: &mut Vec<u8>) -> Result<ElementType> {
        self.at += 1;
        let mut index = 0u32;
        self.items(b']', out, |parser, out| {
            index += 1;
            raw::element(out, itoa::Buffer::new().format(index - 1), |out| parser.value(out))
        })?;
        Ok(ElementType::Array)
    }

    #[inline]
    fn string(&mut self) -> Result<Cow<'a, str>> {
        self.expect(b'"')?;
        let start = self.at;
        self.at += self.rest().iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | ..b' ')).count();
        if self.rest().first() == Some(&b'"') {
            self.at += 1;
            return Ok(Cow::Borrowed(&self.json[start..self.at - 1]));
        }
        self.escaped_string(start - 1).map(Cow::Owned)
    }

    fn escaped_string(&mut self, quote: usize) -> Result<String> {
        let mut strings = serde_json::Deserializer::from_str(&self.json[quote..]).into_iter::<String>();
        let text = strings.next().ok_or_else(|| self.unexpected("text"))?.map_err(|error| {
            Error::bad_record(format!("the text at byte {} is no valid JSON string: {error}", quote + 1))
                .with_cure("mend its escapes")
        })?;
        self.at = quote + strings.byte_offset();
        Ok(text)
    }

    /// The narrowest of int, long, double and Decimal128 that gives the number back as written.
    #[inline]
    fn number(&mut self) -> Result<RawBsonRef<'static>> {
        let length =
            self.rest().iter().take_while(|byte| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E'));
        let text = &self.json[self.at..self.at + length.count()];
        if let Ok(integer) = text.parse::<i64>() {
            self.at += text.len();
            return Ok(i32::try_from(integer).map_or(RawBsonRef::Int64(integer), RawBsonRef::Int32));
        }
        let double: f64 = text.parse().map_err(|_| self.unexpected("a number"))?;
        self.at += text.len();
        let has_exponent = text.bytes().any(|byte| byte.eq_ignore_ascii_case(&b'e'));
        let is_exact = (text.len() <= DOUBLE_DIGITS + 1 && !has_exponent)
            || ryu::Buffer::new().format(double) == text
            || ((has_exponent || text.contains('.')) && Scalar::new(Type::Double, Value::Numeric(text)).is_ok());
        if is_exact { Ok(RawBsonRef::Double(double)) } else { parse_decimal(text).map(RawBsonRef::Decimal128) }
    }
}
