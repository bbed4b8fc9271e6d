//! A step's components and policies. They are made when it runs, and anew for each partition.

use std::num::NonZeroU64;
use std::time::Duration;

use sprag_core::{Context, Reader, Result, Transformed};
use sprag_engine::{ChunkStep, Classes, Commit, Rejects, Retry, Step};

use super::skipped::SkippedRecords;
use super::substitute::Scope;
use super::tree::Tag;
use super::{Loader, exceptions, partition, stock};

const DEFAULT_ITEM_COUNT: NonZeroU64 = NonZeroU64::new(10).unwrap();

type Chunks = ChunkStep<sprag_core::RecordBatch>;

impl Loader {
    pub(super) fn work(&self, tag: &Tag, scope: &Scope<'_>, cx: &Context) -> Result<Step> {
        let registry = &self.registry;
        let mut step = match (tag.child("chunk"), tag.child("batchlet")) {
            (Some(chunk), _) => {
                let step = self.commit(self.chunks(tag.id(), chunk, scope)?, chunk, scope)?;
                Step::from(step.rejects(rejects(chunk, scope, cx)?)).retry(retry(chunk, scope)?)
            }
            (_, Some(batchlet)) => Step::task(tag.id(), stock::task(&self.artifact(batchlet, scope)?)?),
            _ => return Err(tag.error("the step has nothing to run").with_cure("add a <chunk> or a <batchlet>")),
        };
        for listener in tag.listeners() {
            let names = registry.listeners.names().chain(registry.item_listeners.names());
            step = crate::add_listener(step, &self.artifact(listener, scope)?.choice(names), registry)?;
        }
        for role in ["collector", "analyzer", "reducer"] {
            if let Some(own) = tag.child("partition").and_then(|partition| partition.child(role)) {
                let listener = self.artifact(own, scope)?.build(&registry.partition_listeners)?;
                step = step.partition_listener(partition::in_role(role, listener));
            }
        }
        Ok(step)
    }

    fn chunks(&self, name: &str, chunk: &Tag, scope: &Scope<'_>) -> Result<Chunks> {
        let artifact = |role| self.artifact(chunk.child(role).ok_or_else(|| chunk.error("a part is missing"))?, scope);
        let source = artifact("reader")?;
        let mut reader = stock::reader(&source)?;
        if chunk.child("processor").is_some() {
            let processor = artifact("processor")?.build(&self.registry.transforms)?;
            reader = Box::new(Transformed::new(reader, processor)) as Box<dyn Reader>;
        }
        let (writer, copy) = stock::writer(&artifact("writer")?)?;
        if stock::lacks_key(&source) && writer.endpoint().file.is_none() {
            let cure = "name the query's unique columns in the property `sprag.key`";
            self.warn(&source.reference.place, format_args!("step `{name}` cannot resume if it is cut off; {cure}"));
        }
        Ok(copy.into_iter().fold(Step::chunks(name, reader, writer), ChunkStep::also_write))
    }

    fn commit(&self, step: Chunks, chunk: &Tag, scope: &Scope<'_>) -> Result<Chunks> {
        match (scope.value(chunk, "checkpoint-policy")?, chunk.child("checkpoint-algorithm")) {
            (Some(policy), Some(algorithm)) if policy.text() == "custom" => {
                Ok(step.checkpoint_policy(self.artifact(algorithm, scope)?.build(&self.registry.checkpoint_policies)?))
            }
            (Some(policy), _) if policy.text() != "item" => {
                Err(policy.error("is `item`, or `custom` with a <checkpoint-algorithm>").with_cure("write one of them"))
            }
            _ => Ok(step.commit(Commit {
                rows: Some(scope.read(chunk, "item-count")?.unwrap_or(DEFAULT_ITEM_COUNT)),
                time: scope.read(chunk, "time-limit")?.filter(|seconds| *seconds > 0).map(Duration::from_secs),
            })),
        }
    }
}

/// The classes under a filter of `chunk`, each with the classes of ours that it stands for.
fn classes(chunk: &Tag, filter: &str, scope: &Scope<'_>) -> Result<Classes> {
    let listed = |list| {
        let entries = chunk.all(filter).flat_map(|filter| filter.all(list));
        let names = entries.map(|entry| scope.read::<String>(entry, "class")).collect::<Result<Vec<_>>>()?;
        Result::<_>::Ok(names.iter().flatten().flat_map(|name| exceptions::classes(name.trim())).collect())
    };
    Ok(Classes { include: listed("include")?, exclude: listed("exclude")? })
}

fn rejects(chunk: &Tag, scope: &Scope<'_>, cx: &Context) -> Result<Rejects> {
    let classes = classes(chunk, "skippable-exception-classes", scope)?;
    let rejects = Rejects::limit(scope.read(chunk, "skip-limit")?.unwrap_or(u64::MAX));
    Ok(match classes.include.is_empty() {
        true => rejects.classes(classes),
        false => rejects.classes(classes).to(SkippedRecords::new(scope, cx)),
    })
}

/// Passing errors are retried whatever Java classes are listed.
fn retry(chunk: &Tag, scope: &Scope<'_>) -> Result<Retry> {
    let (default, total) = (Retry::default(), scope.read::<u32>(chunk, "retry-limit")?);
    let mut retryable = classes(chunk, "retryable-exception-classes", scope)?;
    retryable.exclude.retain(|class| !default.classes.include.contains(class));
    retryable.include.extend(default.classes.include.iter().cloned());
    Ok(Retry {
        classes: retryable,
        no_rollback: classes(chunk, "no-rollback-exception-classes", scope)?,
        total: total.map(u64::from),
        limit: total.unwrap_or(default.limit),
        ..default
    })
}
