//! From a file's bytes to blocks of whole records, with a position that a resume can prove.

mod bytes;
mod cutter;
mod files;
mod listing;
mod mended;
mod opener;
mod records;
mod source;
mod tags;
mod utf16;

pub(crate) use cutter::Cutter;
pub(crate) use opener::{Fit, open};
pub(crate) use records::{Heading, Records, Text};
pub(crate) use source::{Ending, FileSource};
pub(crate) use tags::Tags;

use std::path::Path;

use sprag_core::{Error, Result};

use crate::{Charset, Compression};

/// Where bytes come from.
#[derive(Clone, Copy)]
pub(crate) enum Location<'a> {
    /// A file, or `-`.
    Path(&'a Path),
    Mended(&'a mended::Mended),
    Inline(&'a str),
}

/// What every reader says of its input.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    pub location: Location<'a>,
    pub charset: Charset,
    pub compression: Option<Compression>,
    pub max_record_bytes: Option<u32>,
    pub allow_empty: bool,
}

impl Input<'_> {
    pub fn record_limit(&self) -> Result<usize> {
        match self.max_record_bytes.unwrap_or(16 << 20) {
            limit @ 1..=0x1000_0000 => Ok(limit as usize),
            _ => Err(Error::bad_job("`max_record_bytes` is out of range").with_cure("give 1 to 268435456")),
        }
    }
}
