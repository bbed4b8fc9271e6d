//! Records that must end in a trailer.

use std::sync::Arc;

use sprag_core::{Error, Result};

use super::{Frame, Framing, Kind, Phase};
use crate::Charset;

/// Whether the record that the bytes start with is of one type.
pub(crate) type Probe = Arc<dyn Fn(&[u8]) -> bool + Send + Sync>;

pub(crate) struct UpToTrailer<F> {
    pub records: F,
    pub is_trailer: Probe,
    /// How a trailer is known, for messages.
    pub mark: String,
    pub charset: Charset,
}

impl<F> UpToTrailer<F> {
    #[cold]
    fn followed_by(&self, bytes: &[u8]) -> Error {
        Error::fatal(format!("expected the end of the file after the trailer, found {}", self.charset.show(bytes)))
            .with_cure("ask the sender for a whole file, or split it if several were joined")
    }
}

impl<F: Framing> Framing for UpToTrailer<F> {
    #[inline]
    fn frame(&self, bytes: &[u8], phase: Phase, is_end: bool) -> Result<Option<Frame>> {
        if phase == Phase::Closed {
            return match self.records.frame(bytes, Phase::Ready, is_end).map_err(|_| self.followed_by(bytes))? {
                Some(frame) if frame.kind == Kind::Record => Err(self.followed_by(&bytes[frame.start..frame.content])),
                frame => Ok(frame.map(|frame| Frame { phase, ..frame })),
            };
        }
        match self.records.frame(bytes, phase, is_end)? {
            Some(frame) if frame.kind == Kind::Record && (self.is_trailer)(&bytes[frame.start..frame.content]) => {
                Ok(Some(Frame { kind: Kind::Trailer, phase: Phase::Closed, ..frame }))
            }
            None if is_end => {
                Err(Error::fatal(format!("expected a trailer ({}), found the end of the file", self.mark))
                    .with_cure("the file may be cut short: get it again"))
            }
            frame => Ok(frame),
        }
    }

    fn why_endless(&self, bytes: &[u8]) -> &'static str {
        self.records.why_endless(bytes)
    }
}
