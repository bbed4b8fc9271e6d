//! Components by name, for job files.

use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;

use crate::settings::{Content, Node};
use crate::{
    CheckpointPolicy, Decider, Finder, ItemListener, Listener, PartitionListener, Partitioner, Reader, Result, Task,
    Transform, Writer, did_you_mean,
};

/// A type whose fields are a component's settings. It yields the parser and the JSON Schema.
pub trait Component: DeserializeOwned + JsonSchema + 'static {}

impl<C: DeserializeOwned + JsonSchema + 'static> Component for C {}

type Build<X> = dyn Fn(&Node, Option<&Registry>) -> Result<Box<X>> + Send + Sync;

struct Entry<X: ?Sized> {
    build: Box<Build<X>>,
    schema: fn(&mut SchemaGenerator) -> Schema,
}

/// The components that can play one role in a job.
pub struct Role<X: ?Sized> {
    noun: &'static str,
    entries: BTreeMap<String, Entry<X>>,
}

impl<X: ?Sized> Role<X> {
    /// A role with no components yet. `noun` names it in messages.
    pub fn new(noun: &'static str) -> Self {
        Self { noun, entries: BTreeMap::new() }
    }

    /// Registers a component that `make` builds from the settings `C`. A later one of the same name replaces it.
    pub fn add<C: Component>(&mut self, name: &str, make: impl Fn(C) -> Result<Box<X>> + Send + Sync + 'static) {
        self.insert::<C>(name, Box::new(move |node, _| make(node.read()?)));
    }

    /// Like `add`, for a component that holds others, which `make` builds from the registry.
    pub fn add_nesting<C: Component>(
        &mut self,
        name: &str,
        make: impl Fn(C, &Registry) -> Result<Box<X>> + Send + Sync + 'static,
    ) {
        let alone = || crate::Error::bad_job("this component holds others, and cannot be used here");
        self.insert::<C>(name, Box::new(move |node, registry| make(node.read()?, registry.ok_or_else(alone)?)));
    }

    fn insert<C: Component>(&mut self, name: &str, build: Box<Build<X>>) {
        self.entries.insert(name.to_owned(), Entry { build, schema: SchemaGenerator::subschema_for::<C> });
    }

    /// The names of its components.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    /// Builds the component that a one-key map names, as in `csv: {path: in.csv}`, or a bare name.
    pub fn build(&self, choice: &Node) -> Result<Box<X>> {
        self.build_in(choice, None)
    }

    /// Like `build`, also for a component that holds others from `registry`.
    pub fn build_in(&self, choice: &Node, registry: Option<&Registry>) -> Result<Box<X>> {
        let empty = Node { content: Content::Map(Vec::new()), place: choice.place.clone() };
        let (name, settings) = match &choice.content {
            Content::Plain(_) | Content::Quoted(_) if !choice.is_null() => (choice, &empty),
            _ => choice.choice(self.noun, self.names())?,
        };
        let text = name.text()?;
        let unknown =
            || name.error(format!("unknown {} `{text}`", self.noun)).with_cure(did_you_mean(&text, self.names()));
        (self.entries.get(&*text).ok_or_else(unknown)?.build)(settings, registry)
            .map_err(|error| error.at(settings.place()))
    }

    /// The JSON Schema of that choice.
    pub fn schema(&self, generator: &mut SchemaGenerator) -> Schema {
        let choices: serde_json::Map<_, _> =
            self.entries.iter().map(|(name, entry)| (name.clone(), (entry.schema)(generator).into())).collect();
        schemars::json_schema!({
            "type": ["object", "string"],
            "properties": choices,
            "additionalProperties": false,
            "minProperties": 1,
            "maxProperties": 1,
        })
    }
}

macro_rules! registry {
    ($($role:ident, $register:ident: $contract:ident, $noun:literal;)*) => {
        /// Every component that job files can name. Built-in ones come through the same door as a user's.
        pub struct Registry {$(
            #[doc = concat!("Each ", $noun, " by name.")]
            pub $role: Role<dyn $contract>,
        )*}

        impl Default for Registry {
            fn default() -> Self {
                Self { $($role: Role::new($noun)),* }
            }
        }

        impl Registry {$(
            #[doc = concat!("Registers a type whose fields are its settings as the ", $noun, " `name`.")]
            pub fn $register<C: Component + $contract>(&mut self, name: &str) -> &mut Self {
                self.$role.add(name, |component: C| Ok(Box::new(component)));
                self
            }
        )*}
    };
}

registry! {
    readers, reader: Reader, "reader";
    transforms, transform: Transform, "transform";
    writers, writer: Writer, "writer";
    tasks, task: Task, "task";
    finders, finder: Finder, "lookup source";
    deciders, decider: Decider, "decider";
    partitioners, partitioner: Partitioner, "partitioner";
    checkpoint_policies, checkpoint_policy: CheckpointPolicy, "checkpoint policy";
    listeners, listener: Listener, "listener";
    item_listeners, item_listener: ItemListener, "item listener";
    partition_listeners, partition_listener: PartitionListener, "partition listener";
}
