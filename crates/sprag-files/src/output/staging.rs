//! An output that grows beside its target, and takes the target's place once it is whole.

use std::fs::{File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use sprag_core::{Error, Result, StepKey, crash};
use xxhash_rust::xxh3::xxh3_64;

use super::appender::{Appender, Extent, in_use, sync_folder_of};

const SUFFIX: &str = ".sprag";

/// How the name of every staging file for this target starts. It leaves room within 255 bytes.
fn prefix(target: &Path) -> String {
    let name = target.file_name().unwrap_or_default();
    let shown: String = name.to_string_lossy().chars().take(40).collect();
    format!(".{shown}.{:08x}-", xxh3_64(name.as_encoded_bytes()) as u32)
}

pub(super) fn staging_path(target: &Path, StepKey { job, identity, step, partition }: &StepKey) -> PathBuf {
    let key = xxh3_64(format!("{job}\0{identity}\0{step}\0{partition}").as_bytes());
    target.with_file_name(format!("{}{key:016x}{SUFFIX}", prefix(target)))
}

/// An open staging file. Its lock is also the lock on the target, so no lock file is left about.
pub(crate) struct Staging {
    path: PathBuf,
    file: Appender,
    /// Whether a checkpoint may speak of its content.
    is_needed: bool,
}

impl Staging {
    pub fn open(target: &Path, key: &StepKey, extent: Extent) -> Result<Self> {
        let path = staging_path(target, key);
        // While it grows it is no more open to others than the file that it will replace.
        let mode = if target.exists() { 0o600 } else { 0o666 };
        let staging = Self { file: Appender::open(&path, extent, mode, target)?, path, is_needed: extent.length() > 0 };
        // Each locks its own file before it looks at the others, so of two at least one sees its rival.
        if staging.has_rival(target) { Err(in_use(target)) } else { Ok(staging) }
    }

    fn has_rival(&self, target: &Path) -> bool {
        let prefix = prefix(target);
        let entries = target.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
        let others = entries.filter(|entry| {
            entry.file_name().to_str().is_some_and(|name| name.starts_with(&prefix) && name.ends_with(SUFFIX))
        });
        others.map(|entry| entry.path()).filter(|path| *path != self.path).any(|path| {
            File::open(path).is_ok_and(|file| {
                matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)) || file.unlock().is_err()
            })
        })
    }

    #[cfg(feature = "parquet")]
    pub fn file(&self) -> &File {
        self.file.file()
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.append(bytes)
    }

    pub fn sync(&mut self) -> Result<Extent> {
        let extent = self.file.sync()?;
        self.is_needed |= extent.length() > 0;
        Ok(extent)
    }

    /// Puts sealed content in the target's place, or finds that it is there already.
    pub fn publish(target: &Path, key: &StepKey, sealed: Extent) -> Result<()> {
        let path = staging_path(target, key);
        let failed = |error| Error::io("publish the output", target, &error);
        let is_sealed = |file: File| {
            file.metadata().is_ok_and(|found| found.len() == sealed.length()) && sealed.is_in(&file).unwrap_or(false)
        };
        if path.exists() || !File::open(target).is_ok_and(is_sealed) {
            // A crash just before the rename may have left it with the mode of a read-only target.
            if path.metadata().is_ok_and(|found| found.mode() & 0o600 != 0o600) {
                std::fs::set_permissions(&path, Permissions::from_mode(0o600)).map_err(failed)?;
            }
            let mut staged = Appender::open(&path, sealed, 0o666, target)?;
            staged.sync()?;
            take_permissions(staged.file(), target).map_err(failed)?;
            std::fs::rename(&path, target).map_err(failed)?;
            crash::point("file-renamed");
        }
        sync_folder_of(target).map_err(failed)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        if !self.is_needed {
            let _ = std::fs::remove_file(&self.path);
        }
    }
}

pub(super) fn take_permissions(file: &File, replaced: &Path) -> io::Result<()> {
    let Ok(old) = replaced.metadata() else { return Ok(()) };
    // Only root may give a file away, and only a member may choose the group.
    let has_group =
        fchown(file, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(file, None, Some(old.gid()))).is_ok();
    file.set_permissions(Permissions::from_mode(old.mode() & if has_group { 0o777 } else { 0o707 }))?;
    file.sync_all()
}
