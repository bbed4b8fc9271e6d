//! The components that only job files need.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use sprag_core::column::Scalar;
use sprag_core::settings::{Code, Content, Node};
use sprag_core::{Context, Decider, Error, Params, Registry, Result, StepExecution, did_you_mean};
use sprag_engine::Step;

use crate::yaml::Scope;

/// Registers the partitioner `plan` and the decider `expression`.
pub fn register(registry: &mut Registry) {
    registry.partitioners.add("plan", |plan: Plan| Ok(Box::new(plan.partitions()?)));
    registry.decider::<Expression>("expression");
}

/// One partition for each item, whose keys become its parameters.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
struct Plan(Vec<IndexMap<String, Node>>);

impl Plan {
    fn partitions(self) -> Result<Vec<Params>> {
        let value = |node: &Node| match &node.content {
            Content::Substituted(Ok(substituted)) => Ok(substituted.value.clone()),
            Content::Plain(text)
                if let Some(number) = text.parse::<i64>().ok().filter(|number| number.to_string() == *text) =>
            {
                Ok(number.into())
            }
            _ => node.text().map(|text| Scalar::text(&text)),
        };
        let params =
            |item: &IndexMap<String, Node>| item.iter().map(|(name, node)| Ok((name.clone(), value(node)?))).collect();
        let plan: Vec<Params> = self.0.iter().map(params).collect::<Result<_>>()?;
        match plan.iter().position(|params| !params.keys().eq(plan[0].keys())) {
            _ if plan.is_empty() => Err(Error::bad_job("the plan has no partitions").with_cure("list at least one")),
            Some(number) => Err(Error::bad_job(format!("partition {number} has other keys than the first"))
                .with_cure("give all the same keys")),
            None => Ok(plan),
        }
    }
}

/// An expression over the parameters and earlier steps' results, whose value is the exit status.
#[derive(Deserialize, JsonSchema)]
#[serde(transparent)]
struct Expression(Code);

impl Decider for Expression {
    fn decide(&self, cx: &Context, _: &[StepExecution]) -> Result<String> {
        let scope = Scope { values: &cx.params, given: &Default::default(), now: cx.run.started };
        Ok(scope.evaluate(&self.0.text).map_err(|error| error.at(self.0.place.clone()))?.0.to_string())
    }
}

/// Adds the listener that `choice` names to a step, in each role that it is registered for.
pub(crate) fn add_listener(mut step: Step, choice: &Node, registry: &Registry) -> Result<Step> {
    let Registry { listeners, item_listeners, partition_listeners, .. } = registry;
    let known: Vec<&str> = listeners.names().chain(item_listeners.names()).chain(partition_listeners.names()).collect();
    let name = choice.text().or_else(|_| choice.choice("listener", &known)?.0.text())?;
    if !known.contains(&&*name) {
        return Err(choice.error(format!("unknown listener `{name}`")).with_cure(did_you_mean(&name, known)));
    }
    if listeners.names().any(|known| known == name) {
        step = step.listener(listeners.build(choice)?.into());
    }
    if item_listeners.names().any(|known| known == name) {
        step = step.item_listener(item_listeners.build(choice)?.into());
    }
    if partition_listeners.names().any(|known| known == name) {
        step = step.partition_listener(partition_listeners.build(choice)?.into());
    }
    Ok(step)
}
