//! `start` and `end`: a part of any reader's records.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use sprag_core::{Block, Context, Endpoint, Reader, Result, Resume, SchemaRef, Source, State, from_state, to_state};

pub struct Ranged {
    pub reader: Box<dyn Reader>,
    /// Counted from 0.
    pub records: Range<u64>,
}

/// The reader's own position, so that a resume counts nothing again.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Position {
    inner: State,
    passed: u64,
}

impl Reader for Ranged {
    fn endpoint(&self) -> Endpoint {
        self.reader.endpoint()
    }

    fn check(&self, cx: &Context) -> Result<Option<SchemaRef>> {
        self.reader.check(cx)
    }

    fn open(&self, cx: &Context, resume: Resume<'_>) -> Result<Box<dyn Source>> {
        let read = |state: Option<&State>| state.map(from_state::<Position>).transpose();
        let (position, sent) = (read(resume.position)?, read(resume.sent)?);
        let [inner, sent] = [&position, &sent].map(|position| position.as_ref().map(|position| &position.inner));
        let source = self.reader.open(cx, Resume { position: inner, sent })?;
        let passed = position.map_or(0, |position| position.passed);
        Ok(Box::new(RangedSource { source, records: self.records.clone(), passed }))
    }
}

struct RangedSource {
    source: Box<dyn Source>,
    records: Range<u64>,
    passed: u64,
}

impl Source for RangedSource {
    fn shape(&self) -> SchemaRef {
        self.source.shape()
    }

    fn read(&mut self, limit: usize) -> Result<Option<Block>> {
        while self.passed < self.records.end {
            let is_wanted = self.passed >= self.records.start;
            let left = if is_wanted { self.records.end } else { self.records.start } - self.passed;
            let left = usize::try_from(left).unwrap_or(usize::MAX);
            let Some(mut block) = self.source.read(if is_wanted { left.min(limit) } else { left })? else { break };
            self.passed += block.records as u64;
            if is_wanted {
                let position = block.position.take().map(|inner| Position { inner, passed: self.passed });
                block.position = position.as_ref().map(to_state).transpose()?;
                return Ok(Some(block));
            }
        }
        Ok(None)
    }
}
