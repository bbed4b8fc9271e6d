//! Bytes to text and back, strictly: nothing is ever replaced by another character.

use std::borrow::Cow;
use std::str::FromStr;

use encoding_rs::{DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};
use serde::Deserialize;
use sprag_core::{Error, Place, Result};

/// A text encoding by its name, such as `utf-8`, `windows-1252`, `shift_jis` or `utf-16le`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", inline)]
pub struct Charset(#[schemars(skip)] pub(crate) &'static Encoding);

impl Default for Charset {
    fn default() -> Self {
        Self(UTF_8)
    }
}

impl FromStr for Charset {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let known = Encoding::for_label_no_replacement(name.replace("latin-", "latin").as_bytes()).map(Self);
        known.filter(|charset| charset.0.is_ascii_compatible() || charset.is_utf16()).ok_or_else(|| {
            Error::bad_job(format!("unknown encoding `{name}`"))
                .with_cure("use a name such as utf-8, windows-1252, iso-8859-15, shift_jis or utf-16le")
        })
    }
}

impl TryFrom<String> for Charset {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        name.parse()
    }
}

impl Charset {
    pub(crate) fn is_utf8(self) -> bool {
        self.0 == UTF_8
    }

    pub(crate) fn is_utf16(self) -> bool {
        self.0 == UTF_16LE || self.0 == UTF_16BE
    }

    /// Whether a character's second byte can be one of ASCII's from `@` on.
    pub(crate) fn hides_ascii(self) -> bool {
        !(self.is_utf8() || self.0.is_single_byte())
    }

    /// Appends the text of `bytes`, or gives the index of the first byte that is no text.
    pub(crate) fn decode(self, bytes: &[u8], out: &mut String) -> Result<(), usize> {
        if self.is_utf8() || bytes.is_ascii() {
            out.push_str(simdutf8::compat::from_utf8(bytes).map_err(|error| error.valid_up_to())?);
            return Ok(());
        }
        let mut decoder = self.0.new_decoder_without_bom_handling();
        // The decoder touches all the spare room of its target, so that must not be a whole block's.
        let mut text = String::with_capacity(bytes.len() * 3 + 16);
        match decoder.decode_to_string_without_replacement(bytes, &mut text, true) {
            (DecoderResult::InputEmpty, _) => out.push_str(&text),
            (DecoderResult::Malformed(bad, after), read) => return Err(read.saturating_sub(usize::from(bad + after))),
            (DecoderResult::OutputFull, read) => return Err(read),
        }
        Ok(())
    }

    /// The bad record for a byte that `decode` refused.
    pub(crate) fn undecodable(self, byte: u8, offset: Option<u64>) -> Error {
        let Some(offset) = offset else {
            return Error::bad_record("this is no UTF-16 text").with_cure("mend the record");
        };
        Error::bad_record(format!("the byte 0x{byte:02X} is no {} text", self.0.name()))
            .with_cure("set `encoding` to what the file was saved in, such as windows-1252")
            .at(Place { byte: Some(offset), ..Place::default() })
    }

    /// The bytes of `text`, or a bad record if this encoding lacks one of its characters.
    pub(crate) fn encode(self, text: &str) -> Result<Cow<'_, [u8]>> {
        let (bytes, _, is_lossy) = self.0.encode(text);
        // Some encoders of several bytes put a similar character in place of one that they lack.
        let comes_back = || self.0.is_single_byte() || self.0.decode_without_bom_handling(&bytes).0 == text;
        if is_lossy || !comes_back() {
            return Err(Error::bad_record(format!("the record holds a character that {} lacks", self.0.name()))
                .with_cure("set `encoding` to utf-8, or replace the character in a transform"));
        }
        Ok(bytes)
    }
}
