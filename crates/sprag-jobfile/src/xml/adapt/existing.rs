//! `writeMode`: what a file writer does about a file that is there before its step begins.
//!
//! Unless it overwrites, the connector writes and publishes a draft in a private folder beside the
//! target, as it would any file. The draft then joins the target in one rename.

use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use sprag_core::{
    AnyPayload, Batch, Context, Durability, Endpoint, Error, Guarantee, Opening, Output, Place, Prepared, RecordBatch,
    Refusal, Result, SchemaRef, Sink, State, Writer, from_state, to_state,
};

use super::join::{Format, draft_of};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Existing {
    Append,
    Overwrite,
    Fail,
}

/// Which of a [`Guarded`]'s writers a step uses. It is chosen once, whatever a restart's `writeMode` says.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Route {
    Direct,
    NewFile,
    Continuation,
}

pub struct Guarded {
    /// To the target; to the draft; and to the draft with no header.
    pub writers: [Box<dyn Writer>; 3],
    pub rules: Rules,
}

#[derive(Clone, Copy)]
pub struct Rules {
    pub existing: Existing,
    pub needs_folder: bool,
    pub format: Format,
}

/// A file's length and time of change; `None` if there is no file.
type Stamp = Option<(u64, i64, i64)>;

fn stamp(path: &Path) -> Stamp {
    path.metadata().ok().map(|found| (found.len(), found.mtime(), found.mtime_nsec()))
}

#[derive(Serialize, Deserialize)]
struct Saved {
    route: Route,
    /// The target as the step found it.
    found: Stamp,
    /// The time of change that the joined file is given, by which a resume knows it as its own.
    /// On a file system that rounds times, a crash just after the rename is refused as a change.
    mark: SystemTime,
    inner: State,
}

fn fault(path: &Path, cause: &str, cure: &str) -> Error {
    Error::fatal(cause).with_cure(cure).at(Place::file(path))
}

impl Saved {
    fn require_unchanged(&self, path: &Path) -> Result<()> {
        if self.route == Route::Direct || self.found == stamp(path) {
            return Ok(());
        }
        let cure = "check what it holds, `sprag abandon` the execution, and run the job again";
        Err(fault(path, "the output was changed after the step began", cure))
    }
}

impl Guarded {
    /// The target, unless it is a stream.
    fn file(&self, cx: &Context) -> Result<Option<PathBuf>> {
        let is_file = self.durability(cx)?.guarantee() == Guarantee::Rewinds;
        Ok(self.endpoint().file.filter(|_| is_file))
    }
}

impl Writer for Guarded {
    fn endpoint(&self) -> Endpoint {
        self.writers[0].endpoint()
    }

    fn durability(&self, cx: &Context) -> Result<Durability> {
        self.writers[0].durability(cx)
    }

    fn prepare(&self, cx: &Context, shape: &SchemaRef) -> Result<Prepared> {
        let Some(path) = self.file(cx)? else { return self.writers[0].prepare(cx, shape) };
        let outputs = self.writers.iter().map(|writer| writer.prepare(cx, shape)).collect::<Result<_>>()?;
        Ok(Prepared::new(GuardedOutput { outputs, path, rules: self.rules }))
    }

    fn publish(&self, cx: &Context, sealed: &State) -> Result<()> {
        let Some(path) = self.file(cx)? else { return self.writers[0].publish(cx, sealed) };
        let saved: Saved = from_state(sealed)?;
        let writer = &self.writers[saved.route as usize];
        if saved.route == Route::Direct {
            return writer.publish(cx, &saved.inner);
        }
        let (draft, failed) = (draft_of(&path), |error| Error::io("publish the output", &path, &error));
        // Other runs must not come between the check and the rename.
        let folder = std::fs::File::open(path.with_file_name(".")).map_err(failed)?;
        folder.lock().map_err(failed)?;
        if path.metadata().and_then(|found| found.modified()).ok() != Some(saved.mark) {
            saved.require_unchanged(&path)?;
            writer.publish(cx, &saved.inner)?;
            self.rules.format.join(&path, &draft, saved.mark).map_err(failed)?;
            sprag_core::crash::point("draft-joined");
        }
        folder.sync_all().map_err(failed)?;
        let _ = std::fs::remove_file(&draft);
        let _ = draft.parent().map(std::fs::remove_dir);
        Ok(())
    }
}

struct GuardedOutput {
    outputs: Vec<Prepared>,
    path: PathBuf,
    rules: Rules,
}

impl GuardedOutput {
    fn begin(&self) -> Result<Saved> {
        let (path, found) = (&self.path, stamp(&self.path));
        if self.rules.needs_folder && !path.parent().is_some_and(Path::is_dir) {
            return Err(fault(path, "the output's folder does not exist", "make it, or change `writeMode`"));
        }
        let route = match (self.rules.existing, found) {
            (Existing::Overwrite, _) => Route::Direct,
            (Existing::Fail, Some(_)) => {
                return Err(fault(path, "the output exists already", "move it away, or change `writeMode`"));
            }
            (_, None | Some((0, ..))) => Route::NewFile,
            (_, Some(_)) => {
                self.rules.format.check(path).map_err(|error| {
                    Error::io("append to the output", path, &error).with_cure("move it away, or change `writeMode`")
                })?;
                Route::Continuation
            }
        };
        Ok(Saved { route, found, mark: SystemTime::UNIX_EPOCH, inner: State::Null })
    }
}

impl Output for GuardedOutput {
    type Payload = AnyPayload;

    /// The writers differ only in what they open.
    fn encode(&self, batch: &Batch<'_>, refused: &mut Vec<Refusal>) -> Result<AnyPayload> {
        self.outputs[0].encode(batch, refused)
    }

    fn open(&self, cx: &Context, opening: Opening<'_>) -> Result<Box<dyn Sink<RecordBatch, AnyPayload>>> {
        let saved: Saved = opening.saved.map_or_else(|| self.begin(), from_state)?;
        saved.require_unchanged(&self.path)?;
        if saved.route != Route::Direct {
            let make = |folder: &Path, mode| std::fs::DirBuilder::new().recursive(true).mode(mode).create(folder);
            make(&self.path.with_file_name(""), 0o777)
                .and_then(|()| make(&draft_of(&self.path).with_file_name(""), 0o700))
                .and_then(|()| std::fs::File::open(self.path.with_file_name("."))?.sync_all())
                .map_err(|error| Error::io("make a folder for the output", &self.path, &error))?;
        }
        let opening = Opening { saved: opening.saved.and(Some(&saved.inner)), ..opening };
        let sink = self.outputs[saved.route as usize].open(cx, opening)?;
        Ok(Box::new(GuardedSink { sink, saved }))
    }

    fn preview(&self, payload: AnyPayload) -> Option<Vec<u8>> {
        self.outputs[0].preview(payload)
    }
}

struct GuardedSink {
    sink: Box<dyn Sink<RecordBatch, AnyPayload>>,
    saved: Saved,
}

impl Sink<RecordBatch, AnyPayload> for GuardedSink {
    fn write(&mut self, batch: &Batch<'_>, payload: AnyPayload) -> Result<Vec<Refusal>> {
        self.sink.write(batch, payload)
    }

    fn flush(&mut self) -> Result<State> {
        self.saved.inner = self.sink.flush()?;
        to_state(&self.saved)
    }

    fn seal(&mut self) -> Result<State> {
        self.saved.inner = self.sink.seal()?;
        self.saved.mark = SystemTime::now();
        to_state(&self.saved)
    }
}
