//! Files, pipes and inline text as streams of bytes.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::AsFd;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::{Duration, Instant};

use super::Location;
use crate::Compression;

/// What a [`Bytes::fill`] did.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Filled {
    More,
    /// Nothing arrived for a moment. The caller gets the chance to commit or to stop.
    Idle,
    /// Nothing follows what it appended, if anything.
    End,
}

/// A stream of bytes. One that decodes another is itself such a stream.
pub(super) trait Bytes: Send {
    /// Appends about as much as `buffer` has room for, or what has arrived.
    fn fill(&mut self, buffer: &mut Vec<u8>) -> io::Result<Filled>;

    /// How many bytes it will yield in all, if that is known.
    fn length(&self) -> Option<u64> {
        None
    }

    /// How much of it is read, from 0 to 1, if that is known though the length is not.
    fn progress(&self) -> Option<f64> {
        None
    }
}

pub(super) fn open(location: Location<'_>, compression: Option<Compression>) -> io::Result<Box<dyn Bytes>> {
    let (file, path) = match location {
        Location::Inline(text) => return Ok(Box::new(text.as_bytes().to_vec())),
        Location::Mended(mended) => return Ok(Box::new(mended.as_lines())),
        Location::Path(path) if path == "-" || path == "/dev/stdin" => {
            (io::stdin().as_fd().try_clone_to_owned()?.into(), path)
        }
        Location::Path(path) => (File::open(path)?, path),
    };
    let (found, compression) = (file.metadata()?, Compression::of(path, compression));
    Ok(match compression {
        _ if !found.is_file() => Box::new(Pipe::Unread(file, compression)),
        Compression::None => Box::new(file),
        _ => Box::new(Decompressed { plain: compression.reader(file.try_clone()?)?, file, length: found.len() }),
    })
}

/// A compressed file. No more is made of it than the buffer has room for.
struct Decompressed {
    plain: Box<dyn Read + Send>,
    /// Shares its offset with the decoder's.
    file: File,
    length: u64,
}

impl Bytes for Decompressed {
    fn fill(&mut self, buffer: &mut Vec<u8>) -> io::Result<Filled> {
        let mut end = buffer.len();
        buffer.resize(buffer.capacity(), 0);
        while end < buffer.len() {
            match self.plain.read(&mut buffer[end..])? {
                0 => {
                    buffer.truncate(end);
                    return Ok(Filled::End);
                }
                count => end += count,
            }
        }
        Ok(Filled::More)
    }

    fn progress(&self) -> Option<f64> {
        // The decoder reads ahead, and too high a share would end a step early on a limit of rejects.
        const AHEAD: u64 = 256 << 10;
        (&self.file).stream_position().ok().map(|read| read.saturating_sub(AHEAD) as f64 / self.length.max(1) as f64)
    }
}

impl Bytes for Vec<u8> {
    fn fill(&mut self, buffer: &mut Vec<u8>) -> io::Result<Filled> {
        buffer.append(self);
        Ok(Filled::End)
    }
}

impl Bytes for File {
    fn fill(&mut self, buffer: &mut Vec<u8>) -> io::Result<Filled> {
        while buffer.len() < buffer.capacity() {
            if rustix::io::retry_on_intr(|| rustix::io::read(&*self, rustix::buffer::spare_capacity(buffer)))? == 0 {
                return Ok(Filled::End);
            }
        }
        Ok(Filled::More)
    }

    fn length(&self) -> Option<u64> {
        self.metadata().ok().map(|found| found.len())
    }
}

/// A pipe or device. A thread of its own does the waiting, so that a silent pipe holds nothing up.
enum Pipe {
    Unread(File, Compression),
    Reading(Receiver<io::Result<Vec<u8>>>),
}

const PIECE: usize = 64 << 10;
const IDLE_AFTER: Duration = Duration::from_millis(100);
const GATHER_FOR: Duration = Duration::from_millis(10);

impl Bytes for Pipe {
    fn fill(&mut self, buffer: &mut Vec<u8>) -> io::Result<Filled> {
        let pieces = match self {
            Self::Reading(pieces) => pieces,
            Self::Unread(file, compression) => {
                *self = Self::Reading(read_on_a_thread(file.try_clone()?, *compression)?);
                return self.fill(buffer);
            }
        };
        match pieces.recv_timeout(IDLE_AFTER) {
            Ok(piece) => buffer.extend_from_slice(&piece?),
            Err(RecvTimeoutError::Timeout) => return Ok(Filled::Idle),
            Err(RecvTimeoutError::Disconnected) => return Ok(Filled::End),
        }
        let start = Instant::now();
        while buffer.capacity() - buffer.len() >= PIECE
            && let Some(time) = GATHER_FOR.checked_sub(start.elapsed())
            && let Ok(piece) = pieces.recv_timeout(time)
        {
            buffer.extend_from_slice(&piece?);
        }
        Ok(Filled::More)
    }
}

fn read_on_a_thread(file: File, compression: Compression) -> io::Result<Receiver<io::Result<Vec<u8>>>> {
    let (sender, pieces) = sync_channel(8);
    std::thread::Builder::new().name("sprag-pipe".into()).spawn(move || {
        let mut file = match compression.reader(file) {
            Ok(file) => file,
            Err(error) => return drop(sender.send(Err(error))),
        };
        let mut piece = vec![0; PIECE];
        loop {
            let read = match file.read(&mut piece) {
                Ok(0) => return,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                read => read.map(|count| piece[..count].to_vec()),
            };
            if sender.send(read).is_err() {
                return;
            }
        }
    })?;
    Ok(pieces)
}
