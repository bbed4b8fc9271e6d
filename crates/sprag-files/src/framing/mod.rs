//! Finding where records end. This runs under the source's lock, so it looks at as little as it can.

mod json;
mod lines;

pub(crate) use json::JsonArray;
pub(crate) use lines::Lines;

use serde::{Deserialize, Serialize};
use sprag_core::Result;

/// What a framing remembers from one frame to the next. It is part of the position.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Phase {
    #[default]
    Ready,
    /// The input ended in a line with no line end.
    Unterminated,
    FirstElement,
    NextElement,
    AfterElement,
    Closed,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Record,
    Comment,
    Blank,
    /// Punctuation between records.
    Nothing,
}

/// One piece at the front of the input.
pub(crate) struct Frame {
    pub kind: Kind,
    /// Its length without its terminator.
    pub content: usize,
    /// Its whole length, at least 1.
    pub length: usize,
    /// The line ends in it.
    pub lines: u32,
    pub phase: Phase,
}

pub(crate) trait Framing: Send + 'static {
    /// The piece that `bytes` starts with, or `None` if more must be read to tell. With `is_end`
    /// there is no more, and `None` says that the input ended well.
    fn frame(&self, bytes: &[u8], phase: Phase, is_end: bool) -> Result<Option<Frame>>;

    /// The likely reason why the record at the start of `bytes` does not end.
    fn why_endless(&self, bytes: &[u8]) -> &'static str;
}
