//! Who runs an instance: a lock on a file, which dies with its process.
//!
//! Locks are taken and probed only inside a write transaction, so a probe never makes a launch fail.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use sprag_core::{Error, Result};

use crate::sqlite::{Statements, Sync};
use crate::{Repository, Status};

pub(crate) struct Ownership {
    path: PathBuf,
    file: File,
}

impl Ownership {
    /// `None` if a live process holds it.
    pub fn take(locks: &Path, identity: &str) -> Result<Option<Self>> {
        let path = locks.join(identity);
        let failed = |error| Error::io("lock the instance", &path, &error);
        let file = File::options().append(true).create(true).open(&path).map_err(failed)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { path, file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(failed(error)),
        }
    }

    /// Gives it up, and leaves no file behind.
    pub fn release(self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

impl Drop for Ownership {
    fn drop(&mut self) {
        // A child that was forked and has not yet started its program shares the file.
        let _ = self.file.unlock();
    }
}

const RUNNING: &str = "SELECT execution.id, identity FROM execution INDEXED BY execution_running
                       JOIN instance ON instance.id = instance_id WHERE ended IS NULL";

impl Repository {
    /// Marks the executions whose process died as failed.
    pub(crate) fn bury_dead(&self) -> Result<()> {
        if self.database.read(|connection| connection.first(RUNNING, [], |_| Ok(())))?.is_none() {
            return Ok(());
        }
        self.database.write(Sync::Later, |connection| bury_dead(connection, &self.database.locks))
    }
}

pub(crate) fn bury_dead(connection: &Connection, locks: &Path) -> Result<()> {
    for (id, identity) in connection.all(RUNNING, [], |row| <(i64, String)>::try_from(row))? {
        let Some(ownership) = Ownership::take(locks, &identity)? else { continue };
        let error = "the process ended without finishing; run the same command again to resume";
        connection.run(
            "UPDATE step_execution SET status = 'FAILED', exit_status = 'FAILED', error = ?2,
                    ended = (SELECT updated FROM execution WHERE id = ?1)
             WHERE execution_id = ?1 AND ended IS NULL",
            (id, error),
        )?;
        connection.run(
            "UPDATE execution SET exit_status = 'FAILED', error = ?2, ended = updated WHERE id = ?1",
            (id, error),
        )?;
        crate::executions::set_status(connection, id, Status::Failed)?;
        ownership.release();
    }
    Ok(())
}
