//! Components that note every call in one log, and fail where a test says.

use std::any::Any;
use std::sync::{Arc, Mutex};

use sprag_core::{
    Batch, Block, CheckpointPolicy, Chunk, Context, Durability, Endpoint, Error, ErrorKind, ItemListener, Listener,
    Numbered, Opening, Output, PartitionListener, Prepared, Progress, Reader, Refusal, Reject, Result, Resume, Sink,
    Source, Stage, State, StepExecution, Task, Writer, from_state, write_sifting,
};
use sprag_engine::{ChunkStep, Commit, Step};

use crate::processed;

#[derive(Default)]
struct Script {
    calls: Vec<String>,
    faults: Vec<(String, Error, usize)>,
    rows: Vec<i64>,
}

/// It is also a writer, a checkpoint policy and every kind of listener. Clones share the log.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Script>>);

impl Log {
    /// Makes the next `times` calls of this name fail. `w3` stands for any write that holds the item 3.
    pub fn fail(&self, call: &str, error: Error, times: usize) -> &Self {
        self.0.lock().unwrap().faults.push((call.to_owned(), error, times));
        self
    }

    pub fn fail_once(&self, call: &str) -> &Self {
        self.fail(call, Error::fatal(format!("{call} broke")), 1)
    }

    fn fault(&self, call: &str) -> Result<()> {
        let mut script = self.0.lock().unwrap();
        let fault = script.faults.iter_mut().find(|(name, _, times)| name == call && *times > 0);
        fault.map_or(Ok(()), |(_, error, times)| {
            *times -= 1;
            Err(error.clone())
        })
    }

    pub fn note(&self, call: impl Into<String>) -> Result<()> {
        let call = call.into();
        self.0.lock().unwrap().calls.push(call.clone());
        self.fault(&call)
    }

    /// The calls since the log was last taken.
    pub fn take(&self) -> String {
        self.take_only(&[""])
    }

    /// Those of them that start with one of `prefixes`.
    pub fn take_only(&self, prefixes: &[&str]) -> String {
        let mut calls = std::mem::take(&mut self.0.lock().unwrap().calls);
        calls.retain(|call| prefixes.iter().any(|prefix| call.starts_with(prefix)));
        calls.join(" ")
    }

    /// What it holds as a writer.
    pub fn rows(&self) -> Vec<i64> {
        self.0.lock().unwrap().rows.clone()
    }

    pub fn shared(&self) -> Arc<Self> {
        Arc::new(self.clone())
    }

    /// A task that notes its name.
    pub fn task(&self, name: &'static str) -> Step {
        let log = self.clone();
        task(name, move |_| log.note(name).map(|()| None))
    }

    /// Likewise, with an exit status.
    pub fn exiting(&self, name: &'static str, exit_status: &'static str) -> Step {
        let log = self.clone();
        task(name, move |_| log.note(name).map(|()| Some(exit_status.to_owned())))
    }

    /// Reads 1 to `count`.
    pub fn reader(&self, count: i64) -> Counter {
        Counter { log: self.clone(), next: 1, count, is_open: false }
    }

    /// The step `copy`, which reads, processes and writes 1 to `count` in chunks of `rows`.
    pub fn copy(&self, count: i64, rows: u64) -> ChunkStep<Vec<i64>> {
        let log = self.clone();
        let reader = processed(self.reader(count), move |id| log.note(format!("p{id}")).map(|()| Some(id)));
        Step::chunks("copy", reader, self.clone()).commit(Commit::rows(rows)).lockstep(true)
    }

    /// The step with this log as its step listener and item listener.
    pub fn hearing(&self, step: impl Into<Step>) -> Step {
        step.into().listener(self.shared()).item_listener(self.shared())
    }
}

struct Function<F>(F);

impl<F: Fn(&Context) -> Result<Option<String>> + Send + Sync + 'static> Task for Function<F> {
    fn endpoint(&self) -> Endpoint {
        Endpoint::named("function")
    }

    fn run(&self, cx: &Context, _: &mut dyn Progress) -> Result<Option<String>> {
        self.0(cx)
    }
}

pub fn task(name: &str, run: impl Fn(&Context) -> Result<Option<String>> + Send + Sync + 'static) -> Step {
    Step::task(name, Function(run))
}

pub struct Counter {
    log: Log,
    next: i64,
    count: i64,
    is_open: bool,
}

impl Reader<Vec<i64>> for Counter {
    fn endpoint(&self) -> Endpoint {
        Endpoint::named("counter")
    }

    fn open(&self, _: &Context, resume: Resume<'_>) -> Result<Box<dyn Source<Vec<i64>>>> {
        let done: Option<i64> = resume.position.map(from_state).transpose()?;
        self.log.note(done.map_or("open-reader".to_owned(), |done| format!("open-reader@{done}")))?;
        Ok(Box::new(Self { log: self.log.clone(), next: done.unwrap_or(0) + 1, count: self.count, is_open: true }))
    }
}

impl Source<Vec<i64>> for Counter {
    fn shape(&self) {}

    fn read(&mut self, _: usize) -> Result<Option<Block<Vec<i64>>>> {
        let id = self.next;
        if id > self.count {
            return Ok(None);
        }
        self.next += 1;
        let (rows, bad) = match self.log.note(format!("r{id}")) {
            Err(error) if error.kind() == ErrorKind::BadRecord => (vec![], vec![(0, error)]),
            read => read.map(|()| (vec![id], vec![]))?,
        };
        Ok(Some(Block::new(1, 0, Some(id.into()), move || Ok(Chunk::new(rows, bad, Numbered(id.cast_unsigned()))))))
    }
}

impl Drop for Counter {
    fn drop(&mut self) {
        if self.is_open {
            self.log.note("close-reader").unwrap();
        }
    }
}

impl Writer<Vec<i64>> for Log {
    fn endpoint(&self) -> Endpoint {
        Endpoint::named("log")
    }

    fn durability(&self, _: &Context) -> Result<Durability> {
        Ok(Durability::Rewinds)
    }

    fn prepare(&self, _: &Context, (): &()) -> Result<Prepared<Vec<i64>>> {
        Ok(Prepared::new(self.clone()))
    }
}

impl Output<Vec<i64>> for Log {
    type Payload = ();

    fn encode(&self, _: &Batch<'_, Vec<i64>>, _: &mut Vec<Refusal>) -> Result<()> {
        Ok(())
    }

    fn open(&self, _: &Context, opening: Opening<'_>) -> Result<Box<dyn Sink<Vec<i64>>>> {
        let length: Option<usize> = opening.saved.map(from_state).transpose()?;
        self.note(length.map_or("open-writer".to_owned(), |length| format!("open-writer@{length}")))?;
        self.0.lock().unwrap().rows.truncate(length.unwrap_or(0));
        Ok(Box::new(Pen(self.clone())))
    }
}

struct Pen(Log);

impl Sink<Vec<i64>> for Pen {
    fn write(&mut self, batch: &Batch<'_, Vec<i64>>, (): ()) -> Result<Vec<Refusal>> {
        let write = |ids: &[i64]| {
            self.0.note(format!("w{ids:?}").replace(' ', ""))?;
            ids.iter().try_for_each(|id| self.0.fault(&format!("w{id}")))?;
            self.0.0.lock().unwrap().rows.extend(ids);
            Ok(())
        };
        if batch.rows.is_empty() {
            return write(&[]).map(|()| Vec::new());
        }
        write_sifting(batch.records, |ids| write(&batch.rows[ids]).map_err(|error| Refusal { row: usize::MAX, error }))
    }

    fn flush(&mut self) -> Result<State> {
        self.0.note("flush").map(|()| self.0.rows().len().into())
    }
}

impl Drop for Pen {
    fn drop(&mut self) {
        self.0.note("close-writer").unwrap();
    }
}

fn stage_of(error: &Error) -> String {
    error.stage().map(|stage| format!("{stage:?}")).unwrap_or_default()
}

impl Listener for Log {
    fn before(&self, _: &Context) -> Result<()> {
        self.note("before")
    }

    fn after(&self, cx: &Context) -> Result<()> {
        let error = cx.step.error().or(cx.job.error());
        self.note(error.map_or("after".to_owned(), |error| format!("after({})", error.cause())))
    }

    fn before_chunk(&self, _: &Context) -> Result<()> {
        self.note("chunk{")
    }

    fn after_chunk(&self, _: &Context) -> Result<()> {
        self.note("}chunk")
    }

    fn chunk_failed(&self, _: &Context, _: &Error) -> Result<()> {
        self.note("chunk-failed")
    }

    fn skipped(&self, _: &Context, reject: &Reject) -> Result<()> {
        self.note(format!("skip{}:{}", stage_of(&reject.error), reject.origin.place.key.as_ref().unwrap()))
    }

    fn retrying(&self, _: &Context, error: &Error) -> Result<()> {
        self.note(format!("retry{}", stage_of(error)))
    }
}

impl ItemListener for Log {
    fn before(&self, _: &Context, stage: Stage, _: Option<&dyn Any>) -> Result<()> {
        self.note(format!("<{stage:?}"))
    }

    fn after(&self, _: &Context, stage: Stage, rows: Option<&dyn Any>) -> Result<()> {
        self.note(format!(">{stage:?}{}", if rows.is_some() { "" } else { ":none" }))
    }

    fn failed(&self, _: &Context, error: &Error) -> Result<()> {
        self.note(format!("!{}", stage_of(error)))
    }
}

impl PartitionListener for Log {
    fn begin(&self, _: &Context) -> Result<()> {
        self.note("begin")
    }

    fn collect(&self, cx: &Context) -> Result<Option<State>> {
        self.fault("collect").map(|()| Some(cx.step.metrics().counts.read.into()))
    }

    fn collected(&self, _: &Context, data: &State) -> Result<()> {
        self.note(format!("got:{data}"))
    }

    fn partition_ended(&self, _: &Context, partition: &StepExecution) -> Result<()> {
        self.note(format!("end{}:{}", partition.partition.unwrap(), partition.exit_status.as_ref().unwrap()))
    }

    fn before_completion(&self, _: &Context) -> Result<()> {
        self.note("completing")
    }

    fn rollback(&self, _: &Context) -> Result<()> {
        self.note("undo")
    }

    fn after_completion(&self, _: &Context, completed: bool) -> Result<()> {
        self.note(format!("completed:{completed}"))
    }
}

/// Ready after every second record of a chunk.
impl CheckpointPolicy for Log {
    fn begin(&self, cx: &Context) -> Result<()> {
        cx.step.set_transient(false);
        self.note("policy{")
    }

    fn is_ready(&self, cx: &Context) -> Result<bool> {
        let is_second = *cx.step.transient::<bool>().unwrap();
        cx.step.set_transient(true);
        self.note("ready?").map(|()| is_second)
    }

    fn end(&self, _: &Context) -> Result<()> {
        self.note("}policy")
    }
}
