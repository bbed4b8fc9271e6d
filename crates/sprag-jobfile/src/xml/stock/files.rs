//! Arrays, JSON, flat files, and the writers that only print or discard.

use std::io::Read;

use sprag_core::settings::{JobPath, Node};
use sprag_core::{
    Batch, Context, Durability, Endpoint, Opening, Output, Prepared, Reader, Refusal, Result, SchemaRef, Sink, State,
    Writer,
};

use super::{fitted, narrowed, without_jackson};
use crate::xml::adapt::{Existing, Format, Guarded, Rules, as_lines, draft_of};
use crate::xml::artifact::{Artifact, Property, Settings, registered_name};

fn is_inline(resource: &Property) -> bool {
    resource.text().trim_start().starts_with('[') && resource.text().trim_end().ends_with(']')
}

pub(super) fn array_reader(artifact: &Artifact<'_>) -> Result<Box<dyn Reader>> {
    without_jackson(artifact)?;
    let resource = artifact.required("resource")?;
    let resource = if is_inline(resource) { resource.saying(resource.json()?) } else { resource.input()? };
    let ty = artifact.get("beanType").map(element_type).transpose()?.flatten();
    let settings = Settings::default().with("resource", resource).with("type", ty);
    narrowed(artifact, artifact.connect(&artifact.registry().readers, "array", settings)?, 0, Vec::new())
}

/// The type of single values; `None` for records with named fields.
fn element_type(bean: &Property) -> Result<Option<Node>> {
    let Some(class) = bean.text().strip_prefix("java.") else { return Ok(None) };
    Ok(Some(bean.saying(match class {
        "lang.String" | "lang.Character" => "text",
        "lang.Byte" | "lang.Short" | "lang.Integer" => "int",
        "lang.Long" => "bigint",
        "lang.Float" | "lang.Double" => "double",
        "lang.Boolean" => "bool",
        "lang.Number" | "math.BigDecimal" | "math.BigInteger" => "numeric",
        "time.LocalDate" | "sql.Date" => "date",
        "time.LocalTime" | "sql.Time" => "time",
        "time.LocalDateTime" | "sql.Timestamp" => "timestamp",
        "time.Instant" | "time.OffsetDateTime" => "timestamptz",
        "util.UUID" => "uuid",
        "lang.Object" | "util.List" | "util.ArrayList" => "json",
        map if map.ends_with("Map") => return Ok(None),
        _ => return Err(bean.unsupported(format_args!("java.{class} "), "read the values as java.lang.String")),
    })))
}

pub(super) fn json_reader(artifact: &Artifact<'_>) -> Result<Box<dyn Reader>> {
    without_jackson(artifact)?;
    let resource = artifact.required("resource")?;
    let (connector, key, value) = match is_inline(resource) {
        true => ("array", "resource", resource.saying(resource.json()?)),
        false => {
            let path = resource.input()?;
            (if starts_with_an_object(&JobPath::from_node(&path)?) { "jsonl" } else { "json" }, "path", path)
        }
    };
    let reader = artifact.connect(&artifact.registry().readers, connector, Settings::default().with(key, value))?;
    narrowed(artifact, reader, 1, Vec::new())
}

/// A pipe cannot be looked into, and a missing file is the reader's to report.
fn starts_with_an_object(path: &JobPath) -> bool {
    let (file, mut start) = (path.file().filter(|file| file.is_file()), Vec::new());
    let _ = file.map(|file| std::fs::File::open(file).and_then(|file| file.take(4096).read_to_end(&mut start)));
    start.iter().find(|byte| byte.is_ascii_graphic()) == Some(&b'{')
}

pub(super) fn json_writer(artifact: &Artifact<'_>) -> Result<Box<dyn Writer>> {
    without_jackson(artifact)?;
    let connect =
        |path, _| artifact.connect(&artifact.registry().writers, "json", Settings::default().with("path", path));
    guarded(artifact, artifact.required("resource")?, Format::JsonArray, connect)
}

/// Applies `writeMode`. `connect` makes a writer to a path, with or without a header.
pub(super) fn guarded(
    artifact: &Artifact<'_>,
    resource: &Property,
    format: Format,
    connect: impl Fn(Node, bool) -> Result<Box<dyn Writer>>,
) -> Result<Box<dyn Writer>> {
    let mode = artifact.get("writeMode").map_or("append".to_owned(), |mode| mode.text().to_lowercase());
    let needs_folder = mode.starts_with("failifdirsnotexist");
    let existing = match mode.as_str() {
        "failifexists" => Existing::Fail,
        mode if mode == "overwrite" || (needs_folder && mode.ends_with("overwrite")) => Existing::Overwrite,
        mode if mode == "append" || needs_folder => Existing::Append,
        _ => {
            let cure = "write append, overwrite, failIfExists or failIfDirsNotExist";
            return Err(artifact.required("writeMode")?.error("is unknown").with_cure(cure));
        }
    };
    if existing != Existing::Overwrite {
        artifact.refuse("sprag.compression sprag.records_per_file", "set `writeMode` to overwrite")?;
    }
    let draft = resource.saying(draft_of(JobPath::from_node(&resource.output())?.as_path()).to_string_lossy());
    let writers = [connect(resource.output(), true)?, connect(draft.clone(), true)?, connect(draft, false)?];
    Ok(Box::new(Guarded { writers, rules: Rules { existing, needs_folder, format } }))
}

/// A line mapper is registered as a reader that takes a flat file's settings.
pub(super) fn flat_reader(artifact: &Artifact<'_>) -> Result<Box<dyn Reader>> {
    artifact.ignore("locator");
    let (input, readers) = (artifact.required("input")?, &artifact.registry().readers);
    let comments =
        artifact.get("comments").map_or(input.listing(["#"]), |given| given.listing(given.text().split(',')));
    let settings = Settings::default()
        .with("path", input.input()?)
        .with("comments", comments)
        .with("keep_blank", input.saying("true"));
    let Some(mapper) = artifact.get("lineMapper") else { return artifact.connect(readers, "flat_file", settings) };
    let name = registered_name(mapper.text(), readers.names()).ok_or_else(|| {
        let error = mapper.node().error(format!("unknown line mapper `{}`", mapper.text()));
        error.with_cure("register it in your own binary, with `sprag::register_line_mapper`")
    })?;
    artifact.connect(readers, name, settings)
}

/// The `line_end` setting, and its characters.
pub(super) fn line_end(given: &Property) -> Result<(&'static str, &'static str)> {
    match given.text() {
        "\n" | r"\n" => Ok(("lf", "\n")),
        "\r\n" | r"\r\n" => Ok(("crlf", "\r\n")),
        _ => Err(given.unsupported("with this value ", r"write \n or \r\n")),
    }
}

pub(super) fn flat_writer(artifact: &Artifact<'_>) -> Result<Box<dyn Writer>> {
    let output = artifact.required("output")?;
    let line_end = artifact.get("line.separator").map(line_end).transpose()?.map(|(name, _)| output.saying(name));
    let settings = Settings::default().with("encoding", artifact.node("encoding")).with("line_end", line_end);
    Ok(fitted(lines(artifact, settings.with("path", output.output()))?, vec![as_lines()]))
}

fn lines(artifact: &Artifact<'_>, settings: Settings) -> Result<Box<dyn Writer>> {
    artifact.connect(&artifact.registry().writers, "flat_file", settings)
}

fn console(artifact: &Artifact<'_>) -> Result<Box<dyn Writer>> {
    Ok(fitted(lines(artifact, Settings::default().with("path", artifact.reference.saying("-")))?, vec![as_lines()]))
}

pub(super) fn mock_writer(artifact: &Artifact<'_>) -> Result<Box<dyn Writer>> {
    artifact.refuse("toClass", "use `toFile`, or register a writer of your own")?;
    artifact.ignore("writeMode");
    match (artifact.get("toFile"), artifact.read("toConsole")?) {
        (Some(file), _) => {
            let connect = |path, _| lines(artifact, Settings::default().with("path", path));
            Ok(fitted(guarded(artifact, file, Format::Lines("\n"), connect)?, vec![as_lines()]))
        }
        (None, Some(false)) => noop_writer(artifact),
        (None, _) => console(artifact),
    }
}

/// The console, where a `mockItemWriter` has it beside a file.
pub(super) fn mock_echo(artifact: &Artifact<'_>) -> Result<Option<Box<dyn Writer>>> {
    (artifact.get("toFile").is_some() && artifact.read("toConsole")? == Some(true))
        .then(|| console(artifact))
        .transpose()
}

pub(super) fn noop_writer(_: &Artifact<'_>) -> Result<Box<dyn Writer>> {
    Ok(Box::new(Discard))
}

struct Discard;

impl Writer for Discard {
    fn endpoint(&self) -> Endpoint {
        Endpoint::file("/dev/null".as_ref())
    }

    fn durability(&self, _: &Context) -> Result<Durability> {
        Ok(Durability::Rewinds)
    }

    fn prepare(&self, _: &Context, _: &SchemaRef) -> Result<Prepared> {
        Ok(Prepared::new(Self))
    }
}

impl Output for Discard {
    type Payload = ();

    fn encode(&self, _: &Batch<'_>, _: &mut Vec<Refusal>) -> Result<()> {
        Ok(())
    }

    fn open(&self, _: &Context, _: Opening<'_>) -> Result<Box<dyn Sink>> {
        Ok(Box::new(Self))
    }
}

impl Sink for Discard {
    fn write(&mut self, _: &Batch<'_>, (): ()) -> Result<Vec<Refusal>> {
        Ok(Vec::new())
    }

    fn flush(&mut self) -> Result<State> {
        Ok(State::Bool(true))
    }
}
