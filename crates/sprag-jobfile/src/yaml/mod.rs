//! YAML job files.

mod params;
mod schema;
mod step;
mod substitute;
mod tree;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use sprag_core::settings::Node;
use sprag_core::{Params, Registry, Result};
use sprag_engine::{Job, Step};

pub use schema::schema;
use step::StepFile;
use substitute::Scope;

/// A sprag job.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Job")]
struct JobFile {
    /// With the identifying parameters, it names an instance.
    name: String,
    /// What the job is for.
    #[allow(dead_code, reason = "it is for whoever reads the file")]
    description: Option<String>,
    /// Lets a completed instance run again without `--again`.
    #[serde(default)]
    repeatable: bool,
    /// Whether an unfinished instance may be resumed; true by default.
    restartable: Option<bool>,
    /// The parameters, each with its type. They are given as `name=value`.
    #[serde(default)]
    params: params::Declarations,
    /// The steps, which run in order.
    #[schemars(with = "Vec<StepFile>")]
    steps: Vec<Node>,
}

pub(crate) fn load(path: &Path, text: &str, arguments: &[(String, String)], registry: &Arc<Registry>) -> Result<Job> {
    let file: JobFile = tree::parse(path, text)?.read()?;
    let params = params::bind(&file.params, arguments)?;
    let values: Params = params.iter().map(|(name, param)| (name.clone(), param.value.clone())).collect();
    let given: Arc<BTreeSet<String>> = Arc::new(arguments.iter().map(|(name, _)| name.clone()).collect());

    let mut job = Job::new(file.name).repeatable(file.repeatable).restartable(file.restartable.unwrap_or(true));
    for (name, param) in params {
        job = job.param(name, param);
    }
    for node in file.steps {
        let outline: StepFile =
            Scope { values: &values, given: &given, now: chrono::Utc::now() }.substitute(&node).read()?;
        let (given, registry, place) = (Arc::clone(&given), Arc::clone(registry), node.place());
        // `${now()}` must give the time that the instance fixed at its first start.
        let step = Step::deferred(&outline.name, move |cx| {
            let scope = Scope { values: &cx.params, given: &given, now: cx.run.started };
            scope.substitute(&node).read::<StepFile>()?.work(&node, &registry)
        });
        job = job.step(step.retry(outline.retry()).at(place));
    }
    Ok(job)
}
