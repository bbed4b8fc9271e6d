//! Whether a step may go on from its checkpoint.

use sprag_core::{Error, Guarantee, Result, Rows};

use crate::commit::{Checkpoint, Phase};
use crate::step::{Body, Route};
use crate::{ChunkStep, OutputCount};

/// The checkpoint to start from, if it is not the stored one: nothing of that is worth keeping.
pub(super) fn fresh_start<T: Rows>(
    step: &ChunkStep<T>,
    guarantees: &[Guarantee],
    stored: &Checkpoint,
) -> Result<Option<Checkpoint>> {
    let Route { source, targets, rejects } = step.route();
    let source = source.map(|source| source.name).unwrap_or_default();
    let targets: Vec<String> = targets.into_iter().map(|target| target.name).collect();
    if stored.has_begun() || stored.phase != Phase::Open {
        let stored_targets: Vec<String> = stored.metrics.outputs.iter().map(|output| output.target.clone()).collect();
        require_same("source", std::slice::from_ref(&stored.source), std::slice::from_ref(&source))?;
        require_same("target", &stored_targets, &targets)?;
        if let Some((before, _)) = stored.rejects.as_ref().filter(|_| stored.metrics.counts.rejected > 0) {
            require_same("rejects file", std::slice::from_ref(before), rejects.map(|now| now.name).as_slice())?;
        }
        if !stored.lacks_position() || stored.phase != Phase::Open {
            return Ok(None);
        }
        if guarantees.iter().any(|guarantee| *guarantee != Guarantee::Rewinds) {
            return Err(Error::fatal(format!(
                "{source} has no key to resume from, and what was written to {} cannot be undone",
                targets.join(" and ")
            ))
            .with_cure("undo it by hand, `sprag abandon` the execution, and give the reader a unique `key`"));
        }
    }
    let mut fresh = Checkpoint::new(stored.run.clone(), stored.round);
    fresh.source = source;
    fresh.user_data = stored.user_data.clone().filter(|_| !stored.has_begun());
    fresh.outputs = vec![None; targets.len()];
    fresh.metrics.outputs = targets.into_iter().map(|target| OutputCount { target, rows: 0 }).collect();
    Ok(Some(fresh))
}

pub(crate) fn require_same(what: &str, before: &[String], now: &[String]) -> Result<()> {
    if before == now {
        return Ok(());
    }
    Err(Error::bad_job(format!(
        "cannot resume with another {what}: it was `{}` and is now `{}`",
        before.join(", "),
        now.join(", ")
    ))
    .with_cure("change it back to resume, or `sprag abandon` the execution to start afresh; nothing was written"))
}
