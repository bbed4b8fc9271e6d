//! Standard output, pipes and devices: what is written there cannot be taken back.

use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use sprag_core::settings::JobPath;
use sprag_core::{Durability, Error, Result};

/// Whether the path names something that can be neither cut back nor replaced.
pub(crate) fn is_stream(path: &JobPath) -> bool {
    path.file().is_none_or(|file| {
        // A descriptor's name stays a stream even if the shell has pointed it at a plain file.
        let is_descriptor =
            file.starts_with("/dev/fd") || ["/dev/stdout", "/dev/stderr"].map(Path::new).contains(&file);
        is_descriptor || file.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
    })
}

/// How an output at this path survives a crash.
pub(crate) fn durability(path: &JobPath) -> Result<Durability> {
    if path.file().is_some_and(Path::is_dir) {
        return Err(Error::fatal("the output is a folder")
            .at(sprag_core::Place::file(path.as_path()))
            .with_cure("name a file inside it"));
    }
    Ok(if is_stream(path) { Durability::AtLeastOnce } else { Durability::Rewinds })
}

/// An open stream, with no buffer of its own.
pub(crate) struct Stream {
    name: PathBuf,
    file: File,
}

impl Stream {
    pub fn open(path: &JobPath) -> Result<Self> {
        let name = path.file().unwrap_or(Path::new("standard output")).to_owned();
        let file = match path.file().filter(|file| *file != Path::new("/dev/stdout")) {
            Some(file) => File::options().append(true).open(file),
            None => std::io::stdout().as_fd().try_clone_to_owned().map(File::from),
        };
        Ok(Self { file: file.map_err(|error| Error::io("open the output", &name, &error))?, name })
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).map_err(|error| Error::io("write the output", &self.name, &error))
    }
}
