//! A block's records as bytes and as text, and where each came from.

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sprag_core::{Origin, Origins, Place, Result};

use crate::Charset;

/// Where a record lies in its block, without its line end, and how many lines of the block come before it.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub start: u32,
    pub end: u32,
    pub line: u32,
}

impl Span {
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// What the top of a file says of its records.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Heading {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delimiter: Option<char>,
}

/// Whole records, as the file has them.
#[derive(Clone)]
pub(crate) struct Records {
    pub(super) buffer: Arc<Vec<u8>>,
    pub(super) range: Range<usize>,
    pub(super) spans: Vec<Span>,
    pub(super) comments: Vec<Span>,
    pub(super) trailer: Option<Span>,
    pub(super) name: Arc<Path>,
    pub charset: Charset,
    pub(super) heading: Arc<Heading>,
    pub(super) first_line: u64,
    pub(super) first_byte: Option<u64>,
}

/// A block's records as one text.
pub(crate) struct Text<'a> {
    pub all: Cow<'a, str>,
    /// Where each record lies in it, unless its bytes are no text.
    pub records: Vec<Result<Range<usize>>>,
}

impl Records {
    pub fn count(&self) -> usize {
        self.spans.len()
    }

    pub fn bytes(&self, record: usize) -> &[u8] {
        &self.buffer[self.range.clone()][self.spans[record].range()]
    }

    pub fn line(&self, record: usize) -> u64 {
        self.first_line + u64::from(self.spans[record].line)
    }

    pub fn place(&self, record: usize) -> Place {
        Place::line(&self.name, self.line(record))
    }

    /// The block's comment lines as if they were records, if it has any.
    pub fn comments(&self) -> Option<Self> {
        (!self.comments.is_empty()).then(|| Self { spans: self.comments.clone(), ..self.clone() })
    }

    /// The file's trailer as if it were a record, if the block holds it.
    pub fn trailer(&self) -> Option<Self> {
        self.trailer.map(|span| Self { spans: vec![span], ..self.clone() })
    }

    /// Some of the records.
    pub fn only(&self, records: &[usize]) -> Self {
        Self { spans: records.iter().map(|record| self.spans[*record]).collect(), ..self.clone() }
    }

    pub fn text(&self) -> Text<'_> {
        if self.charset.is_utf8()
            && let Ok(all) = simdutf8::basic::from_utf8(&self.buffer[self.range.clone()])
        {
            return Text { all: all.into(), records: self.spans.iter().map(|span| Ok(span.range())).collect() };
        }
        let mut all = String::with_capacity(self.range.len() + self.range.len() / 8);
        let records = (0..self.count()).map(|record| self.decode(record, 0..self.bytes(record).len(), &mut all));
        Text { records: records.collect(), all: all.into() }
    }

    /// Appends the text of a part of a record to `out`, and says where it now lies.
    pub fn decode(&self, record: usize, part: Range<usize>, out: &mut String) -> Result<Range<usize>> {
        let (bytes, start) = (&self.bytes(record)[part.clone()], out.len());
        self.charset.decode(bytes, out).map_err(|bad| {
            let offset =
                self.first_byte.map(|first| first + u64::from(self.spans[record].start) + (part.start + bad) as u64);
            self.charset.undecodable(bytes.get(bad).copied().unwrap_or_default(), offset)
        })?;
        Ok(start..out.len())
    }
}

impl Origins for Records {
    fn origin(&self, record: u32) -> Origin {
        let (record, mut text) = (record as usize, String::new());
        let bytes = self.bytes(record);
        let mut hints = match serde_json::to_value(&*self.heading) {
            Ok(serde_json::Value::Object(hints)) => hints,
            _ => serde_json::Map::new(),
        };
        if self.charset.decode(bytes, &mut text).is_err() {
            text = super::mended::escape(bytes);
            hints.insert("escaped".into(), true.into());
        }
        let excerpt = text.lines().next().map(|line| line.chars().take(200).collect());
        let byte = self.first_byte.map(|first| first + u64::from(self.spans[record].start));
        Origin {
            place: Place { byte, excerpt, ..self.place(record) },
            bytes: (text.as_bytes() != bytes).then(|| bytes.to_vec()),
            record: text.into(),
            hints,
        }
    }

    fn line(&self, record: u32) -> Option<u64> {
        Some(self.line(record as usize))
    }
}

impl Text<'_> {
    /// One record's text, or its error.
    pub fn get(&self, record: usize) -> Result<&str> {
        self.records[record].clone().map(|range| &self.all[range])
    }
}
