//! The deciding store: the one place where a commit takes effect.

use crate::{Error, Result};

/// The three numbers that every commit compares and sets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fence {
    /// Rises when the same job identity starts the step anew.
    pub generation: i64,
    /// Rises with every claim.
    pub epoch: i64,
    /// Rises with every commit.
    pub sequence: i64,
}

/// A checkpoint as a store keeps it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stored {
    /// Its place in the order of commits.
    pub fence: Fence,
    /// The engine's JSON; empty before the first commit.
    pub body: String,
}

/// Who asks for a checkpoint.
#[derive(Clone, Copy, Debug)]
pub struct Claim<'a> {
    /// 32 hexadecimal digits that name this attempt.
    pub owner: &'a str,
    /// The attempt is recovering, and must not take the checkpoint back from a later one.
    pub renew: bool,
}

/// Keeps the checkpoint of one [`StepKey`](crate::StepKey), in the target's own transaction or in
/// the job repository. Dropping the store rolls back what is not committed.
pub trait CheckpointStore: Send {
    /// Reads the checkpoint without writing or locking. `None` if it, or its table, does not exist.
    fn peek(&mut self) -> Result<Option<Stored>>;

    /// Takes ownership, durably, and only then reads the checkpoint.
    ///
    /// It first rolls back whatever is open or in flight, and reconnects if need be. One locking
    /// write then raises the epoch and sets the owner, creating the checkpoint (all zeros, an empty
    /// body) if it is missing. With `renew` it fails with [`Error::superseded`], and changes
    /// nothing, unless the stored owner is the same.
    fn claim(&mut self, claim: Claim<'_>) -> Result<Stored>;

    /// Replaces the checkpoint if its fence is `expected`, and commits the sinks' writes with it.
    /// If the fence differs, it rolls back and fails with [`Error::superseded`].
    ///
    /// Returns how many of the latest commits are still in flight; 0 means that this one is
    /// durable. Commits land in order, and none lands after one that failed. A commit of unknown
    /// outcome is a passing error.
    fn commit(&mut self, expected: Fence, next: &Stored) -> Result<usize>;

    /// Waits until no commit is in flight.
    fn settle(&mut self) -> Result<()> {
        Ok(())
    }

    /// How it can stand beside the stores of a step's other outputs.
    fn transaction(&self) -> Transaction {
        Transaction::default()
    }
}

/// What the engine needs to know of a store when a step has several.
#[derive(Clone, Copy, Debug, Default)]
pub struct Transaction {
    /// Stores that give the same number, such as their session's address, share one transaction, and one serves them all.
    pub id: Option<usize>,
    /// Its output can be written twice with no harm, so it may be a step's second database.
    pub is_idempotent: bool,
}

impl Error {
    /// Another attempt has claimed this step's checkpoint.
    pub fn superseded() -> Self {
        Self::fatal("another run of this job has taken the step over")
            .with_cure("nothing was written twice; let the other run finish")
    }
}
