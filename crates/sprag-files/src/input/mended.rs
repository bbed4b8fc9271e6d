//! A step's own rejects file as its input. Each line holds a record whole, so the reader's framing is left out.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::Engine;
use serde::Deserialize;
use sprag_core::{Block, Classify, Context, Error, Place, Result, Resume, Source, StepKey, to_state};

use super::opener::Opener;
use super::records::Span;
use super::{Cutter, Fit, Heading, Input, Location, Records};
use crate::Charset;
use crate::framing::Lines;

const LONGEST_LINE: u32 = 256 << 20;

/// Whether the first line of this file was written as a reject of this very step.
pub(super) fn is_rejects(path: &Path, key: &StepKey) -> bool {
    #[derive(Deserialize)]
    struct Signature {
        job: String,
        step: String,
        #[serde(rename = "error")]
        _error: String,
    }
    let signature = || {
        // Reading a pipe would use it up.
        let is_plain_file = path != "-" && !path.starts_with("/dev") && path.is_file();
        let mut file = BufReader::new(is_plain_file.then(|| File::open(path).ok())??);
        let mark = if file.fill_buf().ok()?.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
        file.consume(mark);
        file.buffer().trim_ascii_start().first().filter(|first| **first == b'{')?;
        Signature::deserialize(&mut serde_json::Deserializer::from_reader(file.take(LONGEST_LINE.into()))).ok()
    };
    signature().is_some_and(|found| found.job == key.job && found.step == key.step)
}

/// Bytes that are no text, as text that can be edited: `\xE9` for a byte that is not printable ASCII, `\\` for a backslash.
pub(super) fn escape(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for byte in bytes {
        match byte {
            b'\\' => text.push_str("\\\\"),
            b' '..=b'~' => text.push(char::from(*byte)),
            _ => text.push_str(&format!("\\x{byte:02X}")),
        }
    }
    text
}

fn unescape(mut text: &str, charset: Charset) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while let Some((before, after)) = text.split_once('\\') {
        bytes.extend_from_slice(&charset.encode(before)?);
        let hex = || Some((u8::from_str_radix(after.strip_prefix('x')?.get(..2)?, 16).ok()?, &after[3..]));
        let (byte, rest) = after.strip_prefix('\\').map(|rest| (b'\\', rest)).or_else(hex).ok_or_else(|| {
            Error::fatal("a backslash in an escaped `record` starts neither `\\\\` nor a byte such as `\\xE9`")
                .with_cure("double it")
        })?;
        bytes.push(byte);
        text = rest;
    }
    bytes.extend_from_slice(&charset.encode(text)?);
    Ok(bytes)
}

#[derive(Deserialize)]
struct Line {
    file: PathBuf,
    line: u64,
    record: Option<String>,
    #[serde(default)]
    escaped: bool,
    bytes: Option<String>,
    #[serde(flatten)]
    heading: Heading,
}

impl Line {
    /// The record as its file would have it: from `record`, or without that from `bytes`.
    fn stored(&self, charset: Charset) -> Result<Vec<u8>> {
        match (&self.record, &self.bytes) {
            (Some(text), _) if self.escaped => unescape(text, charset),
            (Some(text), _) => Ok(charset.encode(text)?.into_owned()),
            (None, Some(bytes)) => base64::engine::general_purpose::STANDARD.decode(bytes).or_fatal(),
            (None, None) => Err(Error::fatal("this reject has neither `record` nor `bytes`").with_cure("put one back")),
        }
    }
}

/// Records that follow each other in a rejects file, and came from one file.
pub(crate) struct Mended {
    pub file: PathBuf,
    heading: Heading,
    charset: Charset,
    first_line: u64,
    /// The header and the records, each with a line end.
    lines: Vec<u8>,
    spans: Vec<Span>,
}

impl Mended {
    fn new(first: &Line, charset: Charset) -> Result<Self> {
        let header = first.heading.header.as_ref().map(|header| format!("{header}\n")).unwrap_or_default();
        let (file, heading, lines) = (first.file.clone(), first.heading.clone(), charset.encode(&header)?.into_owned());
        Ok(Self { file, heading, charset, first_line: first.line, lines, spans: Vec::new() })
    }

    /// Adds the record if it belongs with the others.
    fn add(&mut self, reject: &Line) -> Result<bool> {
        let line = reject.line.checked_sub(self.first_line).and_then(|line| u32::try_from(line).ok());
        let Some(line) = line.filter(|_| reject.file == self.file && reject.heading == self.heading) else {
            return Ok(false);
        };
        let start = self.lines.len() as u32;
        self.lines.extend(reject.stored(self.charset)?);
        self.spans.push(Span { start, end: self.lines.len() as u32, line });
        self.lines.push(b'\n');
        Ok(true)
    }

    /// As a small file, for a reader that looks at its top to learn the layout.
    pub(super) fn as_lines(&self) -> Vec<u8> {
        self.lines.clone()
    }

    pub(super) fn records(&self) -> Records {
        Records {
            buffer: Arc::new(self.as_lines()),
            range: 0..self.lines.len(),
            spans: self.spans.clone(),
            comments: Vec::new(),
            trailer: None,
            name: self.file.as_path().into(),
            charset: self.charset,
            heading: Arc::new(self.heading.clone()),
            first_line: self.first_line,
            first_byte: None,
        }
    }
}

struct FedBack<T: Fit> {
    rejects: Rejects,
    opener: Opener<T>,
    cx: Context,
    shape: T::Shape,
}

struct Rejects {
    cutter: Cutter,
    /// That of the records.
    charset: Charset,
}

pub(super) fn open<T: Fit>(
    path: &Path,
    charset: Charset,
    cx: &Context,
    resume: Resume<'_>,
    opener: &Opener<T>,
) -> Result<Box<dyn Source<T>>> {
    let input = Input {
        location: Location::Path(path),
        charset: Charset::default(),
        compression: Some(crate::Compression::None),
        max_record_bytes: Some(LONGEST_LINE),
        allow_empty: false,
    };
    // UTF-16 became UTF-8 before it was cut into records.
    let charset = if charset.is_utf16() { Charset::default() } else { charset };
    let mut rejects = Rejects { cutter: Cutter::open(input, cx)?, charset };
    let first = rejects.peek(1)?.ok_or_else(|| Error::fatal("the input holds no reject").at(Place::file(path)))?;
    let shape = opener(Location::Mended(&first), cx, Resume::default())?.shape();
    rejects.cutter.resume(resume)?;
    Ok(Box::new(FedBack { rejects, opener: Arc::clone(opener), cx: cx.clone(), shape }))
}

impl Rejects {
    /// Up to `limit` of the next records, which stay in the buffer.
    fn peek(&mut self, limit: usize) -> Result<Option<Mended>> {
        self.cutter.peek(&Lines::default(), 1)?;
        let lines = self.cutter.show(self.cutter.scan(&Lines::default(), limit)?);
        let mut run: Option<Mended> = None;
        for index in 0..lines.count() {
            let mut add = || {
                let line: Line = serde_json::from_slice(lines.bytes(index)).map_err(|error| {
                    Error::fatal(format!("this is no line of a rejects file: {error}"))
                        .with_cure("keep each reject as JSON on one line, and change only its `record`")
                })?;
                match &mut run {
                    Some(run) => run.add(&line),
                    None => run.insert(Mended::new(&line, self.charset)?).add(&line),
                }
            };
            if !add().map_err(|error| error.with_kind(sprag_core::ErrorKind::Fatal).at(lines.place(index)))? {
                break;
            }
        }
        Ok(run)
    }
}

impl<T: Fit> Source<T> for FedBack<T> {
    fn shape(&self) -> T::Shape {
        self.shape.clone()
    }

    fn read(&mut self, limit: usize) -> Result<Option<Block<T>>> {
        let Some(run) = self.rejects.peek(limit.min(256))? else { return Ok(None) };
        let cutter = &mut self.rejects.cutter;
        cutter.take(cutter.scan(&Lines::default(), run.spans.len())?);
        let mut source = (self.opener)(Location::Mended(&run), &self.cx, Resume::default())?;
        let block = source.read(limit)?.filter(|block| block.records == run.spans.len());
        let block = block.ok_or_else(|| Error::fatal("this reader cannot read rejects").at(cutter.place(0)))?;
        let block = Block { position: Some(to_state(&cutter.position())?), progress: cutter.progress(), ..block };
        T::fit(block, &source.shape(), &self.shape).map(Some).map_err(|error| error.at(Place::file(&run.file)))
    }
}
