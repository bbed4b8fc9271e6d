//! Many files as one source.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use sprag_core::settings::FilePattern;
use sprag_core::{Block, Context, Error, Place, Result, Resume, Source, State, from_state, to_state};
use xxhash_rust::xxh3::xxh3_64;

use super::listing::Listing;
use super::opener::Opener;
use super::{Fit, Location};

#[derive(Clone, Serialize, Deserialize)]
struct Position {
    listing: Listing,
    done: Done,
    /// The position in the file after those.
    within: Option<State>,
}

/// Proof of the finished files, made of the last position in each.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Done {
    files: usize,
    sum: u64,
    /// Each weighted by its number. If one file changes, this moves by that number times as much as `sum`.
    weighted_sum: u64,
}

impl Done {
    fn add(&mut self, end: Option<&State>) {
        let hash = xxh3_64(end.map(State::to_string).unwrap_or_default().as_bytes());
        self.files += 1;
        self.sum = self.sum.wrapping_add(hash);
        self.weighted_sum = self.weighted_sum.wrapping_add(hash.wrapping_mul(self.files as u64));
    }

    /// The index of the file that makes the difference, if it is only one.
    fn culprit(self, other: Self) -> Option<usize> {
        let (moved, weighted) = (self.sum.wrapping_sub(other.sum), self.weighted_sum.wrapping_sub(other.weighted_sum));
        (0..self.files).find(|index| moved.wrapping_mul(*index as u64 + 1) == weighted)
    }
}

struct Files<T: Fit> {
    files: Vec<PathBuf>,
    /// The bytes before each file, and those of all.
    starts: Vec<f64>,
    opener: Opener<T>,
    cx: Context,
    shape: T::Shape,
    position: Position,
    current: Option<Box<dyn Source<T>>>,
}

pub(super) fn open<T: Fit>(
    pattern: &FilePattern,
    cx: &Context,
    resume: Resume<'_>,
    opener: Opener<T>,
) -> Result<Box<dyn Source<T>>> {
    let [position, sent] = [resume.position, resume.sent].map(|state| state.map(from_state::<Position>).transpose());
    let (position, sent) = (position?, sent?);
    let (listing, files) = match position.as_ref().or(sent.as_ref()) {
        Some(Position { listing, .. }) => (listing.clone(), listing.thaw(pattern)?),
        None => Listing::freeze(pattern)?,
    };
    let shape = first_shape(&files, cx, &opener)?;
    let position = position.unwrap_or(Position { listing, done: Done::default(), within: None });
    let ends = files.iter().scan(0.0, |end, file| {
        *end += file.metadata().map_or(0, |found| found.len()).max(1) as f64;
        Some(*end)
    });
    let starts = std::iter::once(0.0).chain(ends).collect();
    let mut source = Files { files, starts, opener, cx: cx.clone(), shape, position, current: None };
    let Position { done, within, .. } = &source.position;
    source.prove(pattern, Done::default(), *done)?;
    if let Some(sent) = sent.filter(|sent| sent.done.files >= done.files) {
        source.prove(pattern, *done, sent.done)?;
        source.open_file(sent.done.files, sent.within.as_ref())?;
    }
    source.current = source.open_file(done.files, within.as_ref())?;
    Ok(Box::new(source))
}

/// The shape of the first file that has a record, since an empty one may have no header.
fn first_shape<T: Fit>(files: &[PathBuf], cx: &Context, opener: &Opener<T>) -> Result<T::Shape> {
    let open = |file| opener(Location::Path(file), cx, Resume::default());
    for file in files {
        let mut source = open(file)?;
        while let Some(block) = source.read(1).transpose() {
            if !block.is_ok_and(|block| block.records == 0) {
                return Ok(source.shape());
            }
        }
    }
    Ok(open(&files[0])?.shape())
}

impl<T: Fit> Files<T> {
    fn open_file(&self, index: usize, position: Option<&State>) -> Result<Option<Box<dyn Source<T>>>> {
        let open = |file: &PathBuf| (self.opener)(Location::Path(file), &self.cx, Resume { position, sent: None });
        self.files.get(index).map(open).transpose()
    }

    /// Fails unless the files after `found` lead to `saved`. They are cut again, but not decoded.
    fn prove(&self, pattern: &FilePattern, mut found: Done, saved: Done) -> Result<()> {
        while found.files < saved.files
            && let Some(mut source) = self.open_file(found.files, None)?
        {
            let mut end = None;
            while let Some(block) = source.read(u32::MAX as usize)? {
                end = block.position;
            }
            found.add(end.as_ref());
        }
        if found == saved {
            return Ok(());
        }
        let (what, place) = match found.culprit(saved) {
            Some(index) => ("this file has".to_owned(), self.files[index].as_path()),
            None => (format!("several of the first {} files have", saved.files), pattern.as_path()),
        };
        Err(Error::fatal(format!("cannot resume: {what} changed since being read"))
            .at(Place::file(place))
            .with_cure("put the original back, or `sprag abandon` the execution to start afresh"))
    }
}

impl<T: Fit> Source<T> for Files<T> {
    fn shape(&self) -> T::Shape {
        self.shape.clone()
    }

    fn read(&mut self, limit: usize) -> Result<Option<Block<T>>> {
        while let Some(source) = &mut self.current {
            let index = self.position.done.files;
            if let Some(mut block) = source.read(limit)? {
                self.position.within = block.position.take();
                block.position = Some(to_state(&self.position)?);
                let (start, end) = (self.starts[index], self.starts[index + 1]);
                block.progress =
                    Some((start + block.progress.unwrap_or(0.0) * (end - start)) / self.starts[self.files.len()]);
                let block = T::fit(block, &source.shape(), &self.shape);
                return block.map(Some).map_err(|error| error.at(Place::file(&self.files[index])));
            }
            self.position.done.add(self.position.within.take().as_ref());
            self.current = self.open_file(index + 1, None)?;
        }
        Ok(None)
    }
}
