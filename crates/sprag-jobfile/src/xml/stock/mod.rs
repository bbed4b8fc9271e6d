//! The stock references of JBeret and BatchEE, as settings for the registry's connectors.

mod cassandra;
mod cells;
mod command;
mod csv;
mod date_pattern;
mod files;
mod jdbc;
mod jdbc_url;
mod mongodb;
mod statement;
mod url;

use sprag_core::{Reader, Result, Role, Task, Transformed, Writer, did_you_mean};

use super::adapt::{Change, Fitted, Ranged, Reshape};
use super::artifact::{Artifact, simple_name};

type Stock<X> = (&'static str, fn(&Artifact<'_>) -> Result<Box<X>>);

const READERS: [Stock<dyn Reader>; 7] = [
    ("arrayItemReader", files::array_reader),
    ("cassandraItemReader", cassandra::reader),
    ("csvItemReader", csv::reader),
    ("flatReader", files::flat_reader),
    ("jdbcItemReader", jdbc::reader),
    ("jsonItemReader", files::json_reader),
    ("mongoItemReader", mongodb::reader),
];

const WRITERS: [Stock<dyn Writer>; 8] = [
    ("cassandraItemWriter", cassandra::writer),
    ("csvItemWriter", csv::writer),
    ("flatWriter", files::flat_writer),
    ("jdbcItemWriter", jdbc::writer),
    ("jsonItemWriter", files::json_writer),
    ("mockItemWriter", files::mock_writer),
    ("mongoItemWriter", mongodb::writer),
    ("noopWriter", files::noop_writer),
];

const TASKS: [Stock<dyn Task>; 3] =
    [("cassandraBatchlet", cassandra::task), ("jdbcBatchlet", jdbc::task), ("osCommandBatchlet", command::task)];

pub(super) fn reader(artifact: &Artifact<'_>) -> Result<Box<dyn Reader>> {
    build(artifact, &artifact.registry().readers, "reader", &READERS)
}

type Writers = (Box<dyn Writer>, Option<Box<dyn Writer>>);

/// The writer, and a second one if it also prints what it writes.
pub(super) fn writer(artifact: &Artifact<'_>) -> Result<Writers> {
    let role = &artifact.registry().writers;
    let writer = build(artifact, role, "writer", &WRITERS)?;
    Ok((writer, if is(artifact, role, "mockItemWriter") { files::mock_echo(artifact)? } else { None }))
}

pub(super) fn task(artifact: &Artifact<'_>) -> Result<Box<dyn Task>> {
    build(artifact, &artifact.registry().tasks, "batchlet", &TASKS)
}

/// Whether it reads a query that has no position to resume from.
pub(super) fn lacks_key(reader: &Artifact<'_>) -> bool {
    is(reader, &reader.registry().readers, "jdbcItemReader") && reader.get("sprag.key").is_none()
}

/// Whether the artifact is this stock reference, by name or by class. A registered component comes first.
fn is<X: ?Sized>(artifact: &Artifact<'_>, role: &Role<X>, stock: &str) -> bool {
    let reference = artifact.reference.text();
    let by_class = match simple_name(reference) {
        "FlatFileItemReader" => "flatReader",
        "FlatFileItemWriter" => "flatWriter",
        "NoopItemWriter" => "noopWriter",
        other => other,
    };
    let is_peers = ["org.jberet.support.", "org.apache.batchee."].iter().any(|package| reference.starts_with(package));
    artifact.name_among(role.names()).is_none()
        && (reference == stock || (is_peers && by_class.eq_ignore_ascii_case(stock)))
}

fn build<X: ?Sized>(artifact: &Artifact<'_>, role: &Role<X>, noun: &str, stock: &[Stock<X>]) -> Result<Box<X>> {
    if artifact.name_among(role.names()).is_some() {
        return artifact.build(role);
    }
    let Some((_, make)) = stock.iter().find(|(name, _)| is(artifact, role, name)) else {
        let name = artifact.reference.text();
        let near = did_you_mean(name, stock.iter().map(|(name, _)| *name).chain(role.names()));
        let error = artifact.reference.node().error(format!("unknown {noun} `{name}`"));
        return Err(error.with_cure(format!("{near} (your own binary can register others)")));
    };
    artifact.ignore("beanType skipBeanValidation");
    let built = make(artifact)?;
    artifact.warn_of_unknown();
    Ok(built)
}

/// Whether items are lists, whose values go by position. Those of any other `beanType` go by name.
fn is_list(artifact: &Artifact<'_>) -> bool {
    artifact.get("beanType").is_some_and(|ty| ty.text().starts_with("java.util.") && ty.text().ends_with("List"))
}

/// Applies `start` and `end`, which count from `first` and include both ends, and then the changes.
fn narrowed(
    artifact: &Artifact<'_>,
    reader: Box<dyn Reader>,
    first: u64,
    changes: Vec<Change>,
) -> Result<Box<dyn Reader>> {
    let start = artifact.read::<u64>("start")?.unwrap_or(0).saturating_sub(first);
    let end = artifact.read::<u64>("end")?.filter(|end| *end > 0).map_or(u64::MAX, |end| end.saturating_add(1) - first);
    if end <= start {
        return Err(artifact.required("end")?.error("is before `start`").with_cure("mend one of them"));
    }
    // Always, so that a restart may add or remove a bound and still read its checkpoint.
    let reader = Ranged { reader, records: start..end };
    Ok(match changes.is_empty() {
        true => Box::new(reader),
        false => Box::new(Transformed::decoding(reader, Reshape(changes))),
    })
}

fn fitted(writer: Box<dyn Writer>, changes: Vec<Change>) -> Box<dyn Writer> {
    Box::new(Fitted { writer, reshape: Reshape(changes) })
}

/// Jackson's options. Those that only lay text out or forgive unknown keys change nothing here.
fn without_jackson(artifact: &Artifact<'_>) -> Result<()> {
    const HARMLESS: [&str; 4] = ["INDENT_OUTPUT", "FAIL_ON_UNKNOWN_PROPERTIES", "AUTO_CLOSE_", "FLUSH_"];
    let cure = "remove it; a processor can change the values";
    for kind in ["jsonFactory", "jsonParser", "jsonGenerator", "mapper", "serialization", "deserialization"] {
        let Some(features) = artifact.get(&format!("{kind}Features")) else { continue };
        let is_harmless = |feature: &String| HARMLESS.iter().any(|name| feature.starts_with(name));
        if let Some(feature) = features.list().into_iter().find(|feature| !is_harmless(feature)) {
            return Err(features.unsupported(format_args!("with {feature} "), cure));
        }
    }
    artifact.ignore("prettyPrinter");
    let classes = "jsonFactoryLookup customSerializers customDeserializers customDataTypeModules \
                   deserializationProblemHandlers inputDecorator outputDecorator";
    artifact.refuse(classes, cure)
}
