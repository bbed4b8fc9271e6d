//! The JSON Schema of job files, made from the same structs that parse them.

use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};
use sprag_core::Registry;

/// Names that stand for a registry's components until [`schema`] fills them in.
macro_rules! choices {
    ($($marker:ident: $name:literal => $role:ident),* $(,)?) => {
        $(
            #[derive(JsonSchema)]
            #[schemars(rename = $name)]
            #[allow(dead_code, reason = "only its name is used")]
            pub(super) struct $marker;
        )*

        fn choices(registry: &Registry, generator: &mut SchemaGenerator) -> Vec<(&'static str, Schema)> {
            vec![$(($name, registry.$role.schema(generator))),*]
        }
    };
}

choices! {
    ReaderChoice: "Reader" => readers,
    TransformChoice: "Transform" => transforms,
    WriterChoice: "Writer" => writers,
    TaskChoice: "Task" => tasks,
    FinderChoice: "Finder" => finders,
    DeciderChoice: "Decider" => deciders,
    PartitionerChoice: "Partitioner" => partitioners,
    PolicyChoice: "CheckpointPolicy" => checkpoint_policies,
    ListenerChoice: "Listener" => listeners,
}

/// The JSON Schema of job files that use these components.
pub fn schema(registry: &Registry) -> Value {
    let mut generator = SchemaGenerator::default();
    let choices = choices(registry, &mut generator);
    let mut schema = generator.into_root_schema_for::<super::JobFile>();
    // An output is a writer with further keys beside its name.
    let writers = choices.iter().find(|(name, _)| *name == "Writer").and_then(|(_, writer)| writer.get("properties"));
    for (name, writer) in writers.and_then(Value::as_object).into_iter().flatten() {
        schema.ensure_object()["$defs"]["Output"]["properties"][name] = writer.clone();
    }
    for (name, choice) in choices {
        schema.ensure_object()["$defs"][name] = choice.into();
    }
    RecursiveTransform(allow_other_spellings).transform(&mut schema);
    schema.into()
}

/// Any single value may be `${...}`, and text may look like a number.
fn allow_other_spellings(schema: &mut Schema) {
    let types = match schema.get("type") {
        Some(Value::Array(types)) => types.clone(),
        other => other.cloned().into_iter().collect(),
    };
    let has = |name: &str| types.contains(&name.into());
    if has("string") && schema.get("enum").or(schema.get("pattern")).or(schema.get("const")).is_none() {
        schema.insert("type".to_owned(), [types, vec![json!("number"), json!("boolean")]].concat().into());
    } else if !has("string") && (has("integer") || has("number") || has("boolean")) {
        schema.insert("type".to_owned(), [types, vec![json!("string")]].concat().into());
        schema.insert("pattern".to_owned(), json!(r"\$\{"));
    }
}
