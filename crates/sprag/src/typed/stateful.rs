//! A processor with saved state. It runs as the source is read, so its state belongs to the source's position.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sprag_core::{Block, Chunk, Context, Endpoint, Reader, Result, Resume, Source, Stage, State, from_state, to_state};

type Process<S, I, O> = dyn Fn(&mut S, I) -> Result<Option<O>> + Send + Sync;

pub(super) struct Stateful<R, S, I, O> {
    pub reader: R,
    pub initial: S,
    pub process: Arc<Process<S, I, O>>,
}

#[derive(Serialize, Deserialize)]
struct Position<S> {
    source: State,
    state: S,
}

impl<S, I, O> Reader<Vec<O>> for Stateful<Box<dyn Reader<Vec<I>>>, S, I, O>
where
    S: Serialize + DeserializeOwned + Clone + Send + Sync + 'static,
    I: Send + 'static,
    O: Send + 'static,
{
    fn endpoint(&self) -> Endpoint {
        self.reader.endpoint()
    }

    fn check(&self, cx: &Context) -> Result<Option<()>> {
        self.reader.check(cx)
    }

    fn open(&self, cx: &Context, resume: Resume<'_>) -> Result<Box<dyn Source<Vec<O>>>> {
        let read = |position: Option<&State>| position.map(from_state::<Position<S>>).transpose();
        let (position, sent) = (read(resume.position)?, read(resume.sent)?);
        let inner =
            Resume { position: position.as_ref().map(|at| &at.source), sent: sent.as_ref().map(|at| &at.source) };
        let source = self.reader.open(cx, inner)?;
        let state = position.map_or_else(|| self.initial.clone(), |position| position.state);
        Ok(Box::new(StatefulSource { cx: cx.clone(), source, state, process: Arc::clone(&self.process) }))
    }
}

struct StatefulSource<S, I, O> {
    cx: Context,
    source: Box<dyn Source<Vec<I>>>,
    state: S,
    process: Arc<Process<S, I, O>>,
}

impl<S: Serialize + Send, I: Send + 'static, O: Send + 'static> Source<Vec<O>> for StatefulSource<S, I, O> {
    fn shape(&self) {}

    fn read(&mut self, limit: usize) -> Result<Option<Block<Vec<O>>>> {
        let Some(Block { records, bytes, position, comments, blanks, progress, decode }) = self.source.read(limit)?
        else {
            return Ok(None);
        };
        let process = |chunk: Chunk<Vec<I>>| chunk.map_items(|item| (self.process)(&mut self.state, item));
        let chunk = self.cx.transforming(Stage::Process, decode()?, process)?;
        let position = position.map(|source| to_state(&Position { source, state: &self.state })).transpose()?;
        Ok(Some(Block { records, bytes, position, comments, blanks, progress, decode: Box::new(|| Ok(chunk)) }))
    }
}
