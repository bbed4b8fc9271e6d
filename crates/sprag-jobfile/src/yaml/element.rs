//! A job file's steps, flows, splits and decisions, and the ways between them.

use std::num::NonZeroU16;
use std::sync::Arc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use sprag_core::column::Value;
use sprag_core::settings::{Code, Node, OneOrMany};
use sprag_core::{Context, Error, ErrorKind, Params, Partitioner, Result, StepExecution};
use sprag_engine::{Action, Element, Routing, Step};

use super::Loader;
use super::output::OutputSettings;
use super::schema::{DeciderChoice, ListenerChoice, PartitionerChoice, ReaderChoice, TaskChoice, TransformChoice};
use super::work::{CommitSettings, RejectsSettings, RetrySettings};

/// A step. It reads and writes records, runs a `task`, groups `steps`, runs them in `parallel`, or `decide`s.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Step")]
pub(super) struct ElementFile {
    /// Its name, which its checkpoint goes by. A group may do without.
    pub name: Option<String>,
    /// A condition over the parameters and earlier steps' results, such as `steps.load.rejected > 0`. Unless it holds, the step is passed over.
    when: Option<Code>,
    /// Further parameters for this step alone, each an expression like that of `when`.
    #[serde(rename = "let", default)]
    values: IndexMap<String, Code>,
    /// Where the records come from.
    #[schemars(with = "Option<ReaderChoice>")]
    pub read: Option<Node>,
    /// What is done to them, in order.
    #[serde(default)]
    #[schemars(with = "Vec<TransformChoice>")]
    pub transform: Vec<Node>,
    /// Where they go: one output, or a list of them under one checkpoint.
    #[schemars(with = "Option<OneOrMany<OutputSettings>>")]
    pub write: Option<Node>,
    /// Conditions over `totals.NAME`, `trailer.FIELD` and the parameters. Unless all hold at the end, the step fails and publishes no file.
    #[serde(default)]
    pub expect: OneOrMany<Code>,
    /// When to commit. By default about once a second, or sooner when 8 MiB are held for a possible replay.
    #[schemars(with = "Option<CommitSettings>")]
    pub commit: Option<Node>,
    /// What to do with bad records. Without it, the first one fails the step.
    #[schemars(with = "Option<RejectsSettings>")]
    pub rejects: Option<Node>,
    /// How to ride out passing errors, such as a lost connection.
    #[schemars(with = "Option<RetrySettings>")]
    pub retry: Option<Node>,
    /// The step's work, in place of `read` and `write`.
    #[schemars(with = "Option<TaskChoice>")]
    pub task: Option<Node>,
    /// For a task: once it has begun, only an operator may run it again or declare it done.
    #[serde(default)]
    at_most_once: bool,
    /// Runs the step once for each partition, each with its own checkpoint and parameters.
    #[schemars(with = "Option<PartitionerChoice>")]
    pub partition: Option<Node>,
    /// How many partitions run at once; by default, as many as there are workers.
    #[schemars(with = "Option<NonZeroU16>")]
    threads: Option<Node>,
    /// Listeners that your own binary registers.
    #[serde(default)]
    #[schemars(with = "Vec<ListenerChoice>")]
    pub listeners: Vec<Node>,
    /// How often the step may be started in one instance; by default, any number of times.
    #[schemars(with = "Option<u32>")]
    start_limit: Option<Node>,
    /// Makes a resumed job run the step again from its start, although it was completed.
    #[serde(default)]
    rerun: bool,
    /// Steps that run one after another, as a group.
    #[schemars(with = "Option<Vec<ElementFile>>")]
    steps: Option<Vec<Node>>,
    /// Steps or groups that run at the same time.
    #[schemars(with = "Option<Vec<ElementFile>>")]
    parallel: Option<Vec<Node>>,
    /// Gives the exit status that `on` chooses by, and makes it the job's.
    #[schemars(with = "Option<DeciderChoice>")]
    decide: Option<Node>,
    /// What follows for each exit status, in which `*` is any text and `?` any character. The first match wins.
    #[serde(default)]
    #[schemars(with = "IndexMap<String, ActionFile>")]
    on: IndexMap<String, Node>,
    /// What follows when nothing in `on` matches: a step's name, or `end`. By default, the step below.
    next: Option<String>,
}

/// One of `next`, `end`, `fail` and `stop`. The last three may stand alone, or give the job's exit status.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Action", extend("type" = ["object", "string"]))]
struct ActionFile {
    /// Goes on to the step of this name.
    next: Option<String>,
    /// Ends the job as completed.
    end: Option<String>,
    /// Ends the job as failed.
    fail: Option<String>,
    /// Ends the job as stopped.
    stop: Option<String>,
    /// Stops the job, and has the next run begin at this step.
    restart: Option<String>,
}

fn action(node: &Node) -> Result<Action> {
    let unclear = || node.error("this is no single action").with_cure("write end, fail, stop, or {next: STEP}");
    match node.text().as_deref() {
        Ok("end") => return Ok(Action::End { exit_status: None }),
        Ok("fail") => return Ok(Action::Fail { exit_status: None }),
        Ok("stop") => return Ok(Action::Stop { exit_status: None, restart: None }),
        Ok(_) => return Err(unclear()),
        Err(_) => {}
    }
    match node.read()? {
        ActionFile { next: Some(name), end: None, fail: None, stop: None, restart: None } => Ok(Action::Next(name)),
        ActionFile { next: None, end: exit_status @ Some(_), fail: None, stop: None, restart: None } => {
            Ok(Action::End { exit_status })
        }
        ActionFile { next: None, end: None, fail: exit_status @ Some(_), stop: None, restart: None } => {
            Ok(Action::Fail { exit_status })
        }
        ActionFile { next: None, end: None, fail: None, stop, restart } if stop.is_some() || restart.is_some() => {
            Ok(Action::Stop { exit_status: stop, restart })
        }
        _ => Err(unclear()),
    }
}

impl Loader {
    pub(super) fn element(self: &Arc<Self>, node: &Node) -> Result<Element> {
        // Children are substituted in their own turn, and components when their step runs.
        let raw: ElementFile = node.read()?;
        raw.when.iter().chain(raw.values.values()).try_for_each(Code::refuse_substitution)?;
        let children = |nodes: &[Node]| nodes.iter().map(|child| self.element(child)).collect::<Result<Vec<_>>>();
        let name =
            |kind| raw.name.clone().unwrap_or_else(|| format!("{kind} at line {}", node.place.line.unwrap_or(0)));
        let is_work = raw.read.is_some() || raw.write.is_some() || raw.task.is_some();
        let mut element = match (&raw.steps, &raw.parallel, &raw.decide) {
            (None, None, None) => self.step(&raw, node)?.into(),
            _ if is_work || raw.has_step_settings() => return Err(mixed(node)),
            (Some(steps), None, None) => Element::flow(name("group"), children(steps)?),
            (None, Some(branches), None) => Element::split(name("parallel"), children(branches)?),
            (None, None, Some(decider)) => {
                let (loader, decider) = (Arc::clone(self), decider.clone());
                self.unless_outline(|| self.registry.deciders.build(&self.at_load(&decider)))?;
                Element::decision(name("decision"), move |cx: &Context, steps: &[StepExecution]| {
                    loader.registry.deciders.build(&loader.scope(cx).substitute(&decider))?.decide(cx, steps)
                })
            }
            _ => return Err(mixed(node)),
        };
        for (pattern, action_node) in &raw.on {
            element = element.on_at(pattern, action(&self.at_load(action_node))?, action_node.place());
        }
        element = match raw.next.as_deref() {
            Some("end") => element.last(),
            Some(next) => element.next(next),
            None => element,
        };
        if let Some(code) = raw.when {
            let loader = Arc::clone(self);
            element = element.when(code.text.clone(), move |cx| match loader.evaluate(cx, &code)?.value() {
                Value::Bool(holds) => Ok(holds),
                Value::Null => Ok(false),
                _ => Err(code.error("`when` is no condition").with_cure("compare the value, as in `mode = 'full'`")),
            });
        }
        Ok(element.at(node.place()))
    }

    fn step(self: &Arc<Self>, raw: &ElementFile, node: &Node) -> Result<Step> {
        let name = raw
            .name
            .as_ref()
            .ok_or_else(|| node.error("the step has no name").with_cure("add `name:`; its checkpoint goes by it"))?;
        if raw.at_most_once && raw.task.is_none() {
            return Err(node
                .error("`at_most_once` is for tasks")
                .with_cure("remove it: records are written once anyway"));
        }
        let (loader, own) = (Arc::clone(self), node.clone());
        let mut step = Step::deferred(name, move |cx| loader.work(&loader.scope(cx).substitute(&own), cx));
        step = step.reruns(raw.rerun).at_most_once(raw.at_most_once);
        let number = |node: &Option<Node>| {
            self.unless_outline(|| node.as_ref().map(|node| self.at_load(node).read::<u32>()).transpose())
        };
        step = step.start_limit(number(&raw.start_limit)?.flatten().unwrap_or(0));
        match (&raw.partition, number(&raw.threads)?.flatten()) {
            (None, Some(_)) => {
                return Err(node.error("`threads` is for partitions").with_cure("add `partition:`, or use --workers"));
            }
            (None, None) => {}
            (Some(choice), threads) => {
                step = step.partitioned(LatePartitioner { loader: Arc::clone(self), choice: choice.clone() });
                step = threads.into_iter().fold(step, |step, threads| step.threads(threads as usize));
            }
        }
        let (loader, values) = (Arc::clone(self), raw.values.clone());
        let value = move |cx: &Context, code: &Code| match loader.evaluate(cx, code) {
            // Before its turn the step is only checked, and earlier steps' results are stand-ins.
            Err(error) if cx.step.id == 0 && error.kind() == ErrorKind::Fatal => Ok(0.into()),
            value => value,
        };
        Ok(step.values(move |cx| values.iter().map(|(name, code)| Ok((name.clone(), value(cx, code)?))).collect()))
    }
}

impl ElementFile {
    fn has_step_settings(&self) -> bool {
        let nodes = [&self.commit, &self.rejects, &self.retry, &self.partition, &self.threads, &self.start_limit];
        let lists = self.transform.len() + self.expect.0.len() + self.listeners.len() + self.values.len();
        nodes.iter().any(|node| node.is_some()) || lists > 0 || self.rerun || self.at_most_once
    }
}

fn mixed(node: &Node) -> Error {
    node.error("`steps`, `parallel` and `decide` each take only `name`, `when`, `on` and `next` beside them")
        .with_cure("move the other keys into a step of their own")
}

/// Built when it is asked, as its settings may use earlier steps' results.
struct LatePartitioner {
    loader: Arc<Loader>,
    choice: Node,
}

impl LatePartitioner {
    fn build(&self, cx: &Context) -> Result<Box<dyn Partitioner>> {
        self.loader.registry.partitioners.build(&self.loader.scope(cx).substitute(&self.choice))
    }
}

impl Partitioner for LatePartitioner {
    fn example(&self, cx: &Context) -> Result<Params> {
        self.build(cx)?.example(cx)
    }

    fn plan(&self, cx: &Context) -> Result<Vec<Params>> {
        self.build(cx)?.plan(cx)
    }
}
