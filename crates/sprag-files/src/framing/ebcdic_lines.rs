//! Lines of EBCDIC. They end at 0x15 or 0x25, whichever of the two is the line feed.

use sprag_core::Result;

use super::lines::grown;
use super::{Frame, Framing, Kind, Lines, Phase};
use crate::Charset;

/// Takes its comments and blank lines from `Lines`.
pub(crate) struct EbcdicLines(pub Lines, pub Charset);

impl Framing for EbcdicLines {
    fn frame(&self, bytes: &[u8], phase: Phase, is_end: bool) -> Result<Option<Frame>> {
        let (Self(lines, charset), [carriage_return, one, other]) = (self, self.1.line_ends());
        let (content, length) = match memchr::memchr2(one, other, bytes) {
            Some(end) => (end - usize::from(bytes[..end].ends_with(&[carriage_return])), end + 1),
            None if is_end && !bytes.is_empty() => (bytes.len(), bytes.len()),
            None => return Ok(None),
        };
        let blanks = [b' ', b'\t', lines.delimiter.unwrap_or(b' ')].map(|ascii| charset.byte(ascii));
        let kind = match phase {
            Phase::Unterminated if content > 0 => return Err(grown()),
            Phase::Unterminated => Kind::Nothing,
            _ if lines.comments.iter().any(|prefix| bytes.starts_with(prefix)) => Kind::Comment,
            _ if !lines.keep_blank && bytes[..content].iter().all(|byte| blanks.contains(byte)) => Kind::Blank,
            _ => Kind::Record,
        };
        let phase = if content == length { Phase::Unterminated } else { Phase::Ready };
        Ok(Some(Frame { kind, start: 0, content, length, lines: u32::from(content < length), phase }))
    }

    fn why_endless(&self, _: &[u8]) -> &'static str {
        "a missing line end or a wrong `framing`"
    }
}
