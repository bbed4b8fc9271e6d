//! `writeMode`: what a file writer does about a file that is there before its step begins.
//!
//! To append, the file's content is the first thing written to the writer's own staging file. So
//! the target changes only when the step completes, and a resume is that of any other file.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sprag_core::arrow::datatypes::Schema;
use sprag_core::{
    AnyPayload, Batch, Context, Durability, Endpoint, Error, Guarantee, Opening, Output, Place, Prepared, RecordBatch,
    Refusal, Result, SchemaRef, Sink, State, Writer, from_state, to_state,
};

const PIECE_BYTES: u64 = 1 << 20;
/// How far from a file's ends its brackets are looked for.
const MARGIN: u64 = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Existing {
    Append,
    Overwrite,
    Fail,
}

/// How rows follow what a file holds.
#[derive(Clone, Copy)]
pub enum Format {
    /// After this line end, if the last line has none.
    Lines(&'static str),
    /// Within its array.
    JsonArray,
}

pub struct Guarded {
    pub writer: Box<dyn Writer>,
    /// The writer for a file that has content already, if that differs, as by having no header.
    pub continuing: Option<Box<dyn Writer>>,
    pub existing: Existing,
    pub needs_folder: bool,
    pub format: Format,
}

/// A file's length and time of change; `None` if there is no file.
type Stamp = Option<(u64, i64, i64)>;

fn stamp(path: &Path) -> Stamp {
    path.metadata().ok().map(|found| (found.len(), found.mtime(), found.mtime_nsec()))
}

fn fault(path: &Path, cause: &str, cure: &str) -> Error {
    Error::fatal(cause).with_cure(cure).at(Place::file(path))
}

/// Publishing would undo what another program has written since.
fn require_unchanged(path: &Path, found: Stamp) -> Result<()> {
    if found == stamp(path) {
        return Ok(());
    }
    let cure = "`sprag abandon` the execution and run the job again; the file was not touched";
    Err(fault(path, "the output was changed after the step began", cure))
}

/// The writer's own state, with the file that it started from.
#[derive(Serialize, Deserialize)]
struct Saved {
    found: Stamp,
    #[serde(flatten)]
    inner: State,
}

impl Guarded {
    /// The target, unless it is a stream.
    fn file(&self, cx: &Context) -> Result<Option<PathBuf>> {
        let is_file = self.writer.durability(cx)?.guarantee() == Guarantee::Rewinds;
        Ok(self.writer.endpoint().file.filter(|_| is_file))
    }
}

impl Writer for Guarded {
    fn endpoint(&self) -> Endpoint {
        self.writer.endpoint()
    }

    fn durability(&self, cx: &Context) -> Result<Durability> {
        self.writer.durability(cx)
    }

    fn prepare(&self, cx: &Context, shape: &SchemaRef) -> Result<Prepared> {
        let Some(path) = self.file(cx)? else { return self.writer.prepare(cx, shape) };
        if self.needs_folder && !path.parent().is_some_and(Path::is_dir) {
            return Err(fault(&path, "the output's folder does not exist", "make it, or change `writeMode`"));
        }
        let found = stamp(&path);
        if self.existing == Existing::Fail && found.is_some() {
            return Err(fault(&path, "the output exists already", "move it away, or change `writeMode`"));
        }
        let kept = found.map(|(length, ..)| length).filter(|length| *length > 0 && self.existing == Existing::Append);
        let writer = self.continuing.as_ref().filter(|_| kept.is_some()).unwrap_or(&self.writer);
        let (existing, format) = (self.existing, self.format);
        Ok(Prepared::new(GuardedOutput { output: writer.prepare(cx, shape)?, path, found, kept, existing, format }))
    }

    fn publish(&self, cx: &Context, sealed: &State) -> Result<()> {
        if let Some(path) = self.file(cx)?.filter(|_| self.existing != Existing::Overwrite) {
            // A target of the sealed length may be this step's own, published just before a crash.
            if stamp(&path).map(|(length, ..)| length) != sealed["file"]["end"]["length"].as_u64() {
                require_unchanged(&path, from_state::<Saved>(sealed)?.found)?;
            }
        }
        self.writer.publish(cx, sealed)
    }
}

struct GuardedOutput {
    output: Prepared,
    path: PathBuf,
    found: Stamp,
    /// The length of the content to append to.
    kept: Option<u64>,
    existing: Existing,
    format: Format,
}

type FileSink = Box<dyn Sink<RecordBatch, AnyPayload>>;

impl Output for GuardedOutput {
    type Payload = AnyPayload;

    fn encode(&self, batch: &Batch<'_>, refused: &mut Vec<Refusal>) -> Result<AnyPayload> {
        self.output.encode(batch, refused)
    }

    fn open(&self, cx: &Context, opening: Opening<'_>) -> Result<FileSink> {
        let found = opening.saved.map_or(Ok(self.found), |saved| from_state(saved).map(|saved: Saved| saved.found))?;
        // From here on the writer's lock keeps other runs away.
        let mut sink = self.output.open(cx, opening)?;
        if self.existing != Existing::Overwrite {
            require_unchanged(&self.path, found)?;
        }
        if let Some(length) = self.kept.filter(|_| opening.saved.is_none()) {
            self.copy_into(&mut sink, length)?;
        }
        Ok(Box::new(GuardedSink { sink, found }))
    }

    fn preview(&self, payload: AnyPayload) -> Option<Vec<u8>> {
        self.output.preview(payload)
    }
}

impl GuardedOutput {
    fn copy_into(&self, sink: &mut FileSink, length: u64) -> Result<()> {
        let failed = |error| Error::io("read the output to append to it", &self.path, &error);
        let mut file = File::open(&self.path).map_err(failed)?;
        let margin = length.min(MARGIN);
        let [mut head, mut tail] = [(); 2].map(|()| vec![0; margin as usize]);
        file.read_exact_at(&mut head, 0)
            .and_then(|()| file.read_exact_at(&mut tail, length - margin))
            .map_err(failed)?;
        let (start, end, joint) = match self.format {
            Format::Lines(line_end) => {
                (0, length, if matches!(tail.last(), Some(b'\n' | b'\r')) { "" } else { line_end })
            }
            // The writer puts its own `[` in place of the first byte that it is given.
            Format::JsonArray => {
                let head = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&head).trim_ascii_start();
                let Some((inside, last)) = head.strip_prefix(b"[").zip(tail.trim_ascii_end().strip_suffix(b"]")) else {
                    let cure = "move it away, or set `writeMode` to overwrite";
                    return Err(fault(&self.path, "the output holds no JSON array to append to", cure));
                };
                if inside.trim_ascii_start().starts_with(b"]") {
                    return Ok(());
                }
                (margin - head.len() as u64, length - margin + last.trim_ascii_end().len() as u64, "")
            }
        };
        std::io::Seek::seek(&mut file, std::io::SeekFrom::Start(start)).map_err(failed)?;
        let mut content = file.take(end - start).chain(joint.as_bytes());
        let rows = RecordBatch::new_empty(Arc::new(Schema::empty()));
        let batch = Batch { rows: &rows, records: &[], first_record: 0, careful: false };
        loop {
            let mut piece = Vec::new();
            if content.by_ref().take(PIECE_BYTES).read_to_end(&mut piece).map_err(failed)? == 0 {
                return Ok(());
            }
            sink.write(&batch, Prepared::new(Printed(piece)).encode(&batch, &mut Vec::new())?)?;
        }
    }
}

/// Bytes in the form that a file's sink takes them.
struct Printed(Vec<u8>);

impl Output for Printed {
    type Payload = Vec<u8>;

    fn encode(&self, _: &Batch<'_>, _: &mut Vec<Refusal>) -> Result<Vec<u8>> {
        Ok(self.0.clone())
    }

    fn open(&self, _: &Context, _: Opening<'_>) -> Result<Box<dyn Sink<RecordBatch, Vec<u8>>>> {
        Err(Error::fatal("printed bytes have no target of their own"))
    }
}

struct GuardedSink {
    sink: FileSink,
    found: Stamp,
}

impl Sink<RecordBatch, AnyPayload> for GuardedSink {
    fn write(&mut self, batch: &Batch<'_>, payload: AnyPayload) -> Result<Vec<Refusal>> {
        self.sink.write(batch, payload)
    }

    fn flush(&mut self) -> Result<State> {
        to_state(&Saved { found: self.found, inner: self.sink.flush()? })
    }

    fn seal(&mut self) -> Result<State> {
        to_state(&Saved { found: self.found, inner: self.sink.seal()? })
    }
}
