//! The files that a pattern matched at the first start, in a form whose size does not grow with their number.
//!
//! A position is stored with every commit, so it cannot hold 10,000 names. It holds an invertible
//! Bloom filter of them instead: each name is XORed into a few cells. XORing in what the folder has
//! now cancels all that both have, and leaves the few names that came or went.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use sprag_core::settings::FilePattern;
use sprag_core::{Classify, Error, Place, Result};
use xxhash_rust::xxh3::xxh3_64;

/// A name goes into one cell of each row. That brings back about 30 names.
const ROWS: usize = 4;
const CELLS_IN_ROW: usize = 16;

/// The frozen list.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Listing {
    count: usize,
    /// When the youngest file was put in its place, by the file system's own clock.
    newest: (i64, i64),
    /// How many bytes all paths start with that are those of the pattern.
    shared: usize,
    /// The cells, each filled up to the same length, in base64.
    names: String,
}

fn changed_at(file: &Path) -> Option<(i64, i64)> {
    file.metadata().ok().map(|found| (found.ctime(), found.ctime_nsec()))
}

fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

impl Listing {
    /// Lists the files that match now.
    pub fn freeze(pattern: &FilePattern) -> Result<(Self, Vec<PathBuf>)> {
        let files = pattern.require()?;
        let shared_with =
            |file: &PathBuf| bytes(file).iter().zip(bytes(pattern.as_path())).take_while(|(a, b)| a == b).count();
        let shared = files.iter().map(shared_with).min().unwrap_or(0);
        let mut filter = Filter(vec![Vec::new(); ROWS * CELLS_IN_ROW]);
        files.iter().for_each(|file| filter.toggle(&bytes(file)[shared..]));
        let newest = files.iter().filter_map(|file| changed_at(file)).max().unwrap_or_default();
        Ok((Self { count: files.len(), newest, shared, names: filter.pack() }, files))
    }

    /// The same files again, without those that came later. One that is gone is refused.
    pub fn thaw(&self, pattern: &FilePattern) -> Result<Vec<PathBuf>> {
        let start = bytes(pattern.as_path()).get(..self.shared).unwrap_or_default();
        let (filter, mut all) = (Filter::unpack(&self.names)?, pattern.matches()?);
        all.retain(|file| bytes(file).starts_with(start));
        // The clock only proposes. The filter decides, so a wrong clock can never change the list.
        let old = all.iter().filter(|file| changed_at(file).is_some_and(|time| time <= self.newest)).collect();
        let recovered = [old, all.iter().collect()].into_iter().find_map(|guess: BTreeSet<&PathBuf>| {
            let mut filter = filter.clone();
            guess.iter().for_each(|file| filter.toggle(&bytes(file)[start.len()..]));
            let mut files: BTreeSet<PathBuf> = guess.into_iter().cloned().collect();
            for name in filter.names()? {
                let file = PathBuf::from(OsStr::from_bytes(&[start, &name].concat()));
                if !files.remove(&file) {
                    files.insert(file);
                }
            }
            Some(files).filter(|files| files.len() == self.count)
        });
        let cure = "`sprag abandon` the execution to start afresh";
        let files = recovered.ok_or_else(|| {
            Error::fatal(format!(
                "cannot resume: {} files matched at the start, and too many of the {} that match now are others",
                self.count,
                all.len()
            ))
            .at(Place::file(pattern.as_path()))
            .with_cure(format!("put back those that are gone and move newer ones aside, or {cure}"))
        })?;
        match files.iter().find(|file| all.binary_search(file).is_err()) {
            Some(gone) => Err(Error::fatal("cannot resume: this file was part of the input, and is gone")
                .at(Place::file(gone))
                .with_cure(format!("put it back, or {cure}"))),
            None => Ok(files.into_iter().collect()),
        }
    }
}

/// Cells that each hold the XOR of some entries. An entry is a name's hash, the name, and a slash.
#[derive(Clone)]
struct Filter(Vec<Vec<u8>>);

impl Filter {
    /// Adds a name, or takes it out if it is in.
    fn toggle(&mut self, name: &[u8]) {
        let hash = xxh3_64(name).to_le_bytes();
        let entry = [&hash[..], name, b"/"].concat();
        for (row, byte) in self.0.chunks_mut(CELLS_IN_ROW).zip(hash) {
            let cell = &mut row[usize::from(byte) % CELLS_IN_ROW];
            cell.resize(cell.len().max(entry.len()), 0);
            cell.iter_mut().zip(&entry).for_each(|(cell, entry)| *cell ^= entry);
        }
    }

    /// All names in it, or `None` if they are too many to be told apart.
    fn names(mut self) -> Option<Vec<Vec<u8>>> {
        let sole_name = |cell: &Vec<u8>| {
            let (hash, name) = cell[..cell.iter().rposition(|byte| *byte != 0)?].split_first_chunk()?;
            (xxh3_64(name).to_le_bytes() == *hash).then(|| name.to_vec())
        };
        let mut names = Vec::new();
        while let Some(name) = self.0.iter().find_map(sole_name).filter(|_| names.len() < self.0.len()) {
            self.toggle(&name);
            names.push(name);
        }
        self.0.iter().flatten().all(|byte| *byte == 0).then_some(names)
    }

    fn pack(mut self) -> String {
        let width = self.0.iter().map(Vec::len).max().unwrap_or(0);
        self.0.iter_mut().for_each(|cell| cell.resize(width, 0));
        STANDARD.encode(self.0.concat())
    }

    fn unpack(text: &str) -> Result<Self> {
        let all = STANDARD.decode(text).or_fatal()?;
        Ok(Self(all.chunks((all.len() / (ROWS * CELLS_IN_ROW)).max(1)).map(Vec::from).collect()))
    }
}
