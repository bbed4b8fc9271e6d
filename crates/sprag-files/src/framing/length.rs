//! Records whose length is known before they are read: fixed, prefixed, or given by their layout.

use std::sync::Arc;

use sprag_core::{Error, ErrorKind, Result};

use super::{Frame, Framing, Kind, Phase};
use crate::charset::hex;
use crate::{Charset, LengthPrefix};

/// The length of the record that the bytes start with, or `None` if they are too few to tell.
pub(crate) type Measure = Arc<dyn Fn(&[u8]) -> Result<Option<usize>> + Send + Sync>;

/// The size of a record or block descriptor word.
const WORD: usize = 4;
const WRONG_FRAMING: &str = "check `framing`, and that the file was transferred whole and in binary";

pub(crate) enum ByLength {
    Fixed(usize),
    Layout(Measure),
    Prefix(LengthPrefix, Charset),
    Rdw,
    Bdw,
}

impl ByLength {
    /// Where the record's content starts and ends, and the phase after it.
    #[inline]
    fn measure(&self, bytes: &[u8], phase: Phase) -> Result<Option<(usize, usize, Phase)>> {
        let unblocked = |start, end| (start, end, Phase::Ready);
        Ok(match self {
            Self::Fixed(length) => Some(unblocked(0, *length)),
            Self::Layout(measure) => measure(bytes)?.map(|length| unblocked(0, length)),
            Self::Prefix(prefix, charset) => {
                let Some(stored) = bytes.get(..prefix.width.into()) else { return Ok(None) };
                Some(unblocked(stored.len(), stored.len().saturating_add(prefix.read(stored, *charset)?)))
            }
            Self::Rdw => record_length(bytes)?.map(|length| unblocked(WORD, length)),
            Self::Bdw => {
                let (start, left) = match (phase, bytes.first_chunk()) {
                    (Phase::InBlock(left), _) => (0, left),
                    (_, Some(word)) => (WORD, block_length(*word)? - WORD as u32),
                    (_, None) => return Ok(None),
                };
                let Some(length) = record_length(&bytes[start..])? else { return Ok(None) };
                let phase = match left.checked_sub(length as u32) {
                    Some(0) => Phase::Ready,
                    Some(left) => Phase::InBlock(left),
                    None => Err(broken(format!("a record of {length} bytes starts where its block has {left} left")))?,
                };
                Some((start + WORD, start + length, phase))
            }
        })
    }
}

fn record_length(bytes: &[u8]) -> Result<Option<usize>> {
    let Some(word @ [high, low, segment, reserved]) = bytes.first_chunk() else { return Ok(None) };
    let length = usize::from(u16::from_be_bytes([*high, *low]));
    let fault = match (segment, reserved) {
        (0, 0) if length >= WORD => return Ok(Some(length)),
        (0, 0) => "gives a length below its own 4 bytes",
        (1..=3, 0) => "is that of a spanned record (RECFM=VBS), which is not supported",
        _ => "does not end in two zero bytes",
    };
    Err(broken(format!("the record descriptor word, {}, {fault}", hex(word))))
}

fn block_length(word: [u8; WORD]) -> Result<u32> {
    let length = match word {
        // The extended form, for large blocks on tape.
        [0x80..=0xff, ..] => u32::from_be_bytes(word) & !(1 << 31),
        [high, low, 0, 0] => u16::from_be_bytes([high, low]).into(),
        _ => 0,
    };
    if length < 2 * WORD as u32 {
        return Err(broken(format!("{} is no block descriptor word", hex(&word))));
    }
    Ok(length)
}

#[cold]
fn broken(cause: String) -> Error {
    Error::fatal(cause).with_cure(WRONG_FRAMING)
}

impl Framing for ByLength {
    #[inline]
    fn frame(&self, bytes: &[u8], phase: Phase, is_end: bool) -> Result<Option<Frame>> {
        if bytes.is_empty() && (phase == Phase::Ready || !is_end) {
            return Ok(None);
        }
        // After a wrong length nothing says where the next record starts, so none can be rejected.
        match self.measure(bytes, phase).map_err(|error| error.with_kind(ErrorKind::Fatal))? {
            Some((start, length, phase)) if length <= bytes.len() => {
                Ok(Some(Frame { kind: Kind::Record, start, content: length, length, lines: 1, phase }))
            }
            _ if !is_end => Ok(None),
            Some((_, length, _)) => Err(broken(format!(
                "the file ends after {} of this record's {length} bytes: {}",
                bytes.len(),
                hex(bytes)
            ))),
            None if bytes.is_empty() => Err(broken("the file ends in the middle of a block".into())),
            None => Err(broken(format!("the file ends before this record's length is known: {}", hex(bytes)))),
        }
    }

    fn why_endless(&self, _: &[u8]) -> &'static str {
        "a wrong length or a wrong `framing`"
    }
}
