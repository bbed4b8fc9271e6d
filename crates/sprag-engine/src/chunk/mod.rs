//! Steps that move records in checkpointed chunks.

mod piece;
mod pipeline;
mod resume;
mod run;

use std::collections::HashSet;
use std::sync::Arc;

use sprag_core::{Context, Durability, Error, Payload, Prepared, Reader, Result, Resume, Rows, Writer};

pub(crate) use piece::{Piece, judge};

use crate::attempt::{Attempt, Ending};
use crate::step::{Body, Route};
use crate::{Commit, Rejects, Step};

/// A chunk step under construction. It turns into a [`Step`] where one is wanted.
pub struct ChunkStep<T: Rows> {
    name: String,
    reader: Box<dyn Reader<T>>,
    pub(crate) writers: Vec<Box<dyn Writer<T>>>,
    commit: Commit,
    pub(crate) rejects: Rejects,
}

impl<T: Rows> ChunkStep<T> {
    pub(crate) fn new(name: String, reader: Box<dyn Reader<T>>, writer: Box<dyn Writer<T>>) -> Self {
        Self { name, reader, writers: vec![writer], commit: Commit::default(), rejects: Rejects::default() }
    }

    /// Adds a further output, under the same checkpoint.
    #[must_use]
    pub fn also_write(mut self, writer: impl Writer<T>) -> Self {
        self.writers.push(Box::new(writer));
        self
    }

    /// Sets when it commits.
    #[must_use]
    pub fn commit(self, commit: Commit) -> Self {
        Self { commit, ..self }
    }

    /// Sets what it does with bad records.
    #[must_use]
    pub fn rejects(self, rejects: Rejects) -> Self {
        Self { rejects, ..self }
    }

    fn prepare(&self, cx: &Context, shape: &T::Shape) -> Result<Arc<[Prepared<T>]>> {
        self.writers.iter().map(|writer| writer.prepare(cx, shape)).collect()
    }
}

impl<T: Rows> From<ChunkStep<T>> for Step {
    fn from(step: ChunkStep<T>) -> Self {
        Self::new(step.name.clone(), step)
    }
}

impl<T: Rows> Body for ChunkStep<T> {
    fn route(&self) -> Route {
        Route {
            source: Some(self.reader.endpoint()),
            targets: self.writers.iter().map(|writer| writer.endpoint()).collect(),
        }
    }

    fn check(&self, cx: &Context) -> Result<()> {
        self.reader.check(cx)?;
        self.writers.iter().try_for_each(|writer| writer.check(cx))?;
        // An output may replace the input, as it is published last. The rejects file is written in place.
        let Route { source, targets } = self.route();
        let rejects = self.rejects.writer.as_ref().and_then(|writer| writer.endpoint().file);
        let input = source.and_then(|source| source.file).filter(|input| rejects.as_ref() == Some(input));
        let mut files = targets.into_iter().filter_map(|target| target.file).chain(rejects).chain(input);
        let mut seen = HashSet::new();
        match files.find(|file| !file.starts_with("/dev") && !seen.insert(file.clone())) {
            Some(file) => {
                Err(Error::bad_job(format!("{} is used twice, and one use would overwrite the other", file.display()))
                    .with_cure("give each output and the rejects a file of their own"))
            }
            None => Ok(()),
        }
    }

    fn durability(&self, cx: &Context) -> Result<Vec<Durability>> {
        self.writers.iter().map(|writer| writer.durability(cx)).collect()
    }

    fn rehearse(&self, cx: &Context, rows: usize) -> Result<Vec<u8>> {
        let mut source = self.reader.open(cx, Resume::default())?;
        let outputs = self.prepare(cx, &source.shape())?;
        let mut read = 0;
        let mut rejected = 0;
        // A block that is filtered away whole would show nothing.
        while let Some(block) = if rows > 0 { source.read(rows.max(read as usize))? } else { None } {
            let mut piece = Piece::decode(block, read)?;
            let keep: Vec<bool> = (0..piece.chunk.rows().count()).map(|row| row < rows).collect();
            piece.chunk.filter(&keep)?;
            let payloads = piece.take_payloads(&outputs, false)?;
            judge(&self.rejects, rejected, &[&piece]).map_err(|(error, _)| error)?;
            if piece.chunk.rows().count() > 0 {
                let shown = outputs.iter().zip(payloads).filter_map(|(output, payload)| {
                    (payload.bytes() > 0)
                        .then(|| output.preview(payload))
                        .flatten()
                        .or_else(|| piece.chunk.rows().show())
                });
                return Ok(shown.flatten().collect());
            }
            (read, rejected) = (piece.end(), rejected + piece.chunk.reject_count() as u64);
        }
        Ok(Vec::new())
    }

    fn run(&self, attempt: &mut Attempt<'_>) -> Result<Ending> {
        run::run(self, attempt)
    }
}
