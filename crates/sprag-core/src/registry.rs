//! Components by name, for job files.

use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;

use crate::settings::Node;
use crate::{Error, Reader, Result, Task, Transform, Writer, did_you_mean};

/// A type whose fields are a component's settings. It yields the parser and the JSON Schema.
pub trait Component: DeserializeOwned + JsonSchema {}

impl<C: DeserializeOwned + JsonSchema> Component for C {}

struct Entry<X: ?Sized> {
    build: fn(&Node) -> Result<Box<X>>,
    schema: fn(&mut SchemaGenerator) -> Schema,
}

/// The components that can play one role in a step.
pub struct Role<X: ?Sized> {
    noun: &'static str,
    entries: BTreeMap<String, Entry<X>>,
}

impl<X: ?Sized> Role<X> {
    fn new(noun: &'static str) -> Self {
        Self { noun, entries: BTreeMap::new() }
    }

    fn add<C: Component>(&mut self, name: &str, build: fn(&Node) -> Result<Box<X>>) {
        self.entries.insert(name.to_owned(), Entry { build, schema: SchemaGenerator::subschema_for::<C> });
    }

    /// Builds the component that a one-key map names, as in `csv: {path: in.csv}`.
    pub fn build(&self, choice: &Node) -> Result<Box<X>> {
        let (name, settings) = choice.choice(self.noun, self.entries.keys())?;
        let text: String = name.read()?;
        let entry = self.entries.get(&text).ok_or_else(|| {
            Error::bad_job(format!("unknown {} `{text}`", self.noun))
                .with_cure(did_you_mean(&text, self.entries.keys()))
                .at(name.place())
        })?;
        (entry.build)(settings)
    }

    /// The JSON Schema of that one-key map.
    pub fn schema(&self, generator: &mut SchemaGenerator) -> Schema {
        let choices: serde_json::Map<_, _> =
            self.entries.iter().map(|(name, entry)| (name.clone(), (entry.schema)(generator).into())).collect();
        schemars::json_schema!({
            "type": "object",
            "properties": choices,
            "additionalProperties": false,
            "minProperties": 1,
            "maxProperties": 1,
        })
    }
}

/// Every component that job files can name. Built-in ones come through the same door as a user's.
pub struct Registry {
    /// What `read:` can name.
    pub readers: Role<dyn Reader>,
    /// What `transform:` can name.
    pub transforms: Role<dyn Transform>,
    /// What `write:` can name.
    pub writers: Role<dyn Writer>,
    /// What `task:` can name.
    pub tasks: Role<dyn Task>,
}

impl Default for Registry {
    fn default() -> Self {
        Self {
            readers: Role::new("reader"),
            transforms: Role::new("transform"),
            writers: Role::new("writer"),
            tasks: Role::new("task"),
        }
    }
}

impl Registry {
    /// Registers a reader. A later one of the same name replaces it.
    pub fn reader<C: Component + Reader>(&mut self, name: &str) -> &mut Self {
        self.readers.add::<C>(name, |node| Ok(Box::new(node.read::<C>()?)));
        self
    }

    /// Registers a transform.
    pub fn transform<C: Component + Transform>(&mut self, name: &str) -> &mut Self {
        self.transforms.add::<C>(name, |node| Ok(Box::new(node.read::<C>()?)));
        self
    }

    /// Registers a writer.
    pub fn writer<C: Component + Writer>(&mut self, name: &str) -> &mut Self {
        self.writers.add::<C>(name, |node| Ok(Box::new(node.read::<C>()?)));
        self
    }

    /// Registers a task.
    pub fn task<C: Component + Task>(&mut self, name: &str) -> &mut Self {
        self.tasks.add::<C>(name, |node| Ok(Box::new(node.read::<C>()?)));
        self
    }
}
