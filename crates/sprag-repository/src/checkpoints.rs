//! The repository as a deciding store.

use rusqlite::Row;
use sprag_core::{CheckpointStore, Claim, Error, Fence, Result, StepKey, Stored};

use crate::Repository;
use crate::sqlite::{Statements, Sync};

struct Store {
    repository: Repository,
    key: StepKey,
    sync: Sync,
}

impl Repository {
    /// The store for a step that has no transactional target.
    ///
    /// Unless `is_synced`, a power cut may take its latest commits, as it does what the step has printed.
    pub fn checkpoint_store(&self, key: &StepKey, is_synced: bool) -> Box<dyn CheckpointStore> {
        let sync = if is_synced { Sync::Now } else { Sync::Later };
        Box::new(Store { repository: self.clone(), key: key.clone(), sync })
    }
}

fn stored(row: &Row<'_>) -> rusqlite::Result<Stored> {
    let (generation, epoch, sequence, body) = row.try_into()?;
    Ok(Stored { fence: Fence { generation, epoch, sequence }, body })
}

impl CheckpointStore for Store {
    fn peek(&mut self) -> Result<Option<Stored>> {
        let StepKey { identity, step, partition, .. } = &self.key;
        let sql =
            "SELECT generation, epoch, sequence, body FROM checkpoint WHERE identity = ? AND step = ? AND part = ?";
        self.repository.database.read(|connection| connection.first(sql, (identity, step, partition), stored))
    }

    fn claim(&mut self, claim: Claim<'_>) -> Result<Stored> {
        let StepKey { identity, step, partition, .. } = &self.key;
        let sql = "INSERT INTO checkpoint VALUES (?1, ?2, ?3, 0, 1, 0, ?4, '')
                   ON CONFLICT DO UPDATE SET epoch = epoch + 1, owner = ?4 WHERE owner = ?4 OR NOT ?5
                   RETURNING generation, epoch, sequence, body";
        // No owner outlives the power cut that could lose this write.
        self.repository.database.write(Sync::Later, |connection| {
            connection
                .first(sql, (identity, step, partition, claim.owner, claim.renew), stored)?
                .ok_or_else(Error::superseded)
        })
    }

    fn commit(&mut self, expected: Fence, next: &Stored) -> Result<usize> {
        let StepKey { identity, step, partition, .. } = &self.key;
        let sql = "UPDATE checkpoint SET generation = ?, epoch = ?, sequence = ?, body = ?
                   WHERE identity = ? AND step = ? AND part = ? AND generation = ? AND epoch = ? AND sequence = ?";
        let Fence { generation, epoch, sequence } = next.fence;
        let params = (
            generation,
            epoch,
            sequence,
            &next.body,
            identity,
            step,
            partition,
            expected.generation,
            expected.epoch,
            expected.sequence,
        );
        match self.repository.database.write(self.sync, |connection| connection.run(sql, params))? {
            1 => Ok(0),
            _ => Err(Error::superseded()),
        }
    }
}
