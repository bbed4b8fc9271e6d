//! From printed rows to a file or a stream.

use serde::{Deserialize, Serialize};
use sprag_core::settings::JobPath;
use sprag_core::{Batch, Context, Opening, Output, Prepared, Refusal, Result, Rows, Sink, State, from_state, to_state};

use crate::output::{Extent, Staging, Stream, is_stream};

/// What stands around the rows.
#[derive(Clone, Default)]
pub(super) struct Envelope {
    pub head: Vec<u8>,
    /// Every row starts with a separator of this many bytes, which the very first goes without.
    pub separator: usize,
    pub tail: &'static [u8],
}

impl Envelope {
    /// An output at `path` of what `print` makes of each batch.
    pub fn around<T: Rows>(
        self,
        path: &JobPath,
        print: impl Fn(&T, &mut Vec<Refusal>) -> Result<Vec<u8>> + Send + Sync + 'static,
    ) -> Prepared<T> {
        Prepared::new(FileOutput { path: path.clone(), envelope: self, print })
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Saved {
    /// Whether the head is written.
    started: bool,
    /// `None` for a stream.
    file: Option<Extent>,
}

pub(super) fn publish(path: &JobPath, cx: &Context, sealed: &State) -> Result<()> {
    from_state::<Saved>(sealed)?.file.map_or(Ok(()), |extent| Staging::publish(path.as_path(), &cx.key, extent))
}

struct FileOutput<P> {
    path: JobPath,
    envelope: Envelope,
    print: P,
}

impl<T: Rows, P: Fn(&T, &mut Vec<Refusal>) -> Result<Vec<u8>> + Send + Sync + 'static> Output<T> for FileOutput<P> {
    type Payload = Vec<u8>;

    fn encode(&self, batch: &Batch<'_, T>, refused: &mut Vec<Refusal>) -> Result<Vec<u8>> {
        (self.print)(batch.rows, refused)
    }

    fn open(&self, cx: &Context, opening: Opening<'_>) -> Result<Box<dyn Sink<T, Vec<u8>>>> {
        let saved: Saved = opening.saved.map_or(Ok(Saved::default()), from_state)?;
        let target = match is_stream(&self.path) {
            true => Target::Stream(Stream::open(&self.path)?),
            false => Target::File(Staging::open(self.path.as_path(), &cx.key, saved.file.unwrap_or_default())?),
        };
        Ok(Box::new(FileSink { target, envelope: self.envelope.clone(), started: saved.started }))
    }

    fn preview(&self, rows: Vec<u8>) -> Option<Vec<u8>> {
        let Envelope { head, separator, tail } = &self.envelope;
        Some([head, rows.get(*separator..).unwrap_or_default(), tail].concat())
    }
}

enum Target {
    File(Staging),
    Stream(Stream),
    /// The file is closed, so that it can be published.
    Sealed(Option<Extent>),
}

impl Target {
    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        match self {
            Self::File(file) => file.append(bytes),
            Self::Stream(stream) => stream.write(bytes),
            Self::Sealed(_) => Err(sprag_core::Error::fatal("a sealed output was written to")),
        }
    }

    fn sync(&mut self) -> Result<Option<Extent>> {
        match self {
            Self::File(file) => file.sync().map(Some),
            Self::Stream(_) => Ok(None),
            Self::Sealed(extent) => Ok(*extent),
        }
    }
}

struct FileSink {
    target: Target,
    envelope: Envelope,
    started: bool,
}

impl FileSink {
    /// The head waits for the first row, so that a step which fails before one leaves nothing.
    fn append(&mut self, mut rows: &[u8]) -> Result<()> {
        if !std::mem::replace(&mut self.started, true) {
            self.target.append(&self.envelope.head)?;
            rows = rows.get(self.envelope.separator..).unwrap_or_default();
        }
        self.target.append(rows)
    }
}

impl<T: Rows> Sink<T, Vec<u8>> for FileSink {
    fn write(&mut self, _: &Batch<'_, T>, rows: Vec<u8>) -> Result<Vec<Refusal>> {
        if !rows.is_empty() {
            self.append(&rows)?;
        }
        Ok(Vec::new())
    }

    fn flush(&mut self) -> Result<State> {
        to_state(&Saved { started: self.started, file: self.target.sync()? })
    }

    fn seal(&mut self) -> Result<State> {
        self.append(&[])?;
        self.target.append(self.envelope.tail)?;
        self.target = Target::Sealed(self.target.sync()?);
        Sink::<T, Vec<u8>>::flush(self)
    }
}
