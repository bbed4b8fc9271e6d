//! The commit protocol. Each commit has exactly one deciding write: the checkpoint.
//!
//! - [`checkpoint`] is what that write holds.
//! - [`deciding`] chooses the store that it goes to.
//! - [`ledger`] claims the checkpoint and fences every write of it.
//! - [`targets`] puts the work of the sinks before it, and publishing after it.
//! - [`committer`] holds what is not yet committed, and replays it after an error.

mod checkpoint;
mod committer;
mod deciding;
mod ledger;
mod targets;

pub(crate) use checkpoint::{Checkpoint, Phase};
pub(crate) use committer::Committer;
pub(crate) use deciding::{Store, deciding_store};
pub(crate) use ledger::Ledger;
pub(crate) use targets::{Targets, publish};

/// The engine's named points at which a test can kill the process; see `sprag_core::crash`.
pub const CRASH_POINTS: [&str; 9] =
    ["claimed", "window-recorded", "written", "flushed", "committed", "sealed", "published", "step-done", "job-done"];
