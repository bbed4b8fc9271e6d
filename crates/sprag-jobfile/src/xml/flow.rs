//! Steps, flows, splits and decisions, and the transitions between them.

use std::sync::Arc;

use sprag_core::{Context, Place, Result, StepExecution};
use sprag_engine::{Action, Element, Routing, Step};

use super::Loader;
use super::partition::Plan;
use super::passwords::Passwords;
use super::substitute::{Budget, Scope};
use super::tree::Tag;

/// What is known before any step runs.
pub(super) struct Flow<'a> {
    pub loader: &'a Arc<Loader>,
    pub scope: &'a Scope<'a>,
    pub passwords: &'a Passwords<'a>,
}

impl Flow<'_> {
    pub fn elements(&self, parent: &Tag) -> Result<Vec<Element>> {
        parent.children.iter().filter(|child| child.attribute("id").is_some()).map(|tag| self.element(tag)).collect()
    }

    fn element(&self, tag: &Arc<Tag>) -> Result<Element> {
        // A step's own attributes come before its properties, and its transitions after them.
        let mut inner = self.scope.clone();
        let mut element = match tag.name.as_str() {
            "flow" => Element::flow(tag.id(), self.elements(tag)?),
            "split" => Element::split(tag.id(), self.elements(tag)?),
            "decision" => self.decision(tag)?,
            _ => {
                let properties = Arc::new(self.scope.properties_of(tag)?);
                inner = inner.within(Arc::clone(&properties));
                let step = self.step(tag, &inner)?;
                properties.values().fold(step, |step, found| step.property(&found.name, found.text())).into()
            }
        };
        for transition in tag.children.iter().filter(|child| child.attribute("on").is_some()) {
            if let Some(action) = self.action(transition, &inner)? {
                // An empty pattern matches no status, so a parameter can switch a transition off.
                let pattern: String = inner.read(transition, "on")?.unwrap_or_default();
                element = element.on_at(pattern, action, Place::clone(&transition.place));
            }
        }
        let element = match self.scope.read::<String>(tag, "next")? {
            Some(next) => element.next(next),
            None => element.last(),
        };
        Ok(element.at(Place::clone(&tag.place)))
    }

    /// An outline lacks the transitions whose target only a parameter names.
    fn action(&self, tag: &Tag, scope: &Scope<'_>) -> Result<Option<Action>> {
        let exit_status = scope.read(tag, "exit-status")?;
        Ok(match tag.name.as_str() {
            "next" if self.loader.is_outline => scope.read(tag, "to")?.map(Action::Next),
            "next" => Some(Action::Next(scope.required(tag, "to")?.value.text)),
            "end" => Some(Action::End { exit_status }),
            "fail" => Some(Action::Fail { exit_status }),
            _ => Some(Action::Stop { exit_status, restart: scope.read(tag, "restart")? }),
        })
    }

    fn decision(&self, tag: &Arc<Tag>) -> Result<Element> {
        let (loader, own) = (Arc::clone(self.loader), Arc::clone(tag));
        let build = move || loader.artifact(&own, &loader.scope(&Budget::default()))?.build(&loader.registry.deciders);
        if !self.loader.is_outline {
            build()?;
        }
        Ok(Element::decision(tag.id(), move |cx: &Context, steps: &[StepExecution]| build()?.decide(cx, steps)))
    }

    fn step(&self, tag: &Arc<Tag>, inner: &Scope<'_>) -> Result<Step> {
        let plan = tag.child("partition").map(|partition| Plan::read(self, partition, inner)).transpose()?;
        let plan = plan.map(Arc::new);
        let (loader, own, own_plan) = (Arc::clone(self.loader), Arc::clone(tag), plan.clone());
        let work = move |cx: &Context| {
            let budget = Budget::default();
            let scope = loader.scope(&budget).in_partition(own_plan.iter().flat_map(|plan| plan.values(cx)).collect());
            let properties = Arc::new(scope.properties_of(&own)?);
            loader.work(&own, &scope.within(properties), cx)
        };
        let step = match plan {
            Some(plan) => {
                // The engine checks the first partition only.
                plan.others().filter(|_| !self.loader.is_outline).try_for_each(|cx| work(&cx).map(drop))?;
                plan.divide(Step::deferred(tag.id(), work))
            }
            None => Step::deferred(tag.id(), work),
        };
        Ok(step
            .start_limit(self.scope.read(tag, "start-limit")?.unwrap_or(0))
            .reruns(self.scope.read(tag, "allow-start-if-complete")?.unwrap_or(false)))
    }
}
