//! The `array` reader.

use std::marker::PhantomData;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use sprag_core::column::{Column, Columns, Type, write_json_string};
use sprag_core::settings::{Content, JobPath, Node};
use sprag_core::{Context, Endpoint, Error, Reader, Result, Resume, SchemaRef, Source};

use crate::framing::JsonArray;
use crate::input::{Cutter, Ending, FileSource, Fit, Input, Location, Tags};
use crate::layout::{Decode, Deserialized, Json};
use crate::{Charset, Compression};

/// An array, or where it is: a list, JSON text that starts with `[`, or else the path of a JSON file.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(with = "Node", inline)]
pub enum Resource {
    /// The array as JSON text.
    Inline(String),
    /// A file that holds it, a pattern for several, or `-` for standard input.
    File(JobPath),
}

impl From<&str> for Resource {
    fn from(text: &str) -> Self {
        if text.trim_start().starts_with('[') { Self::Inline(text.to_owned()) } else { Self::File(text.into()) }
    }
}

impl From<std::path::PathBuf> for Resource {
    fn from(path: std::path::PathBuf) -> Self {
        Self::File(path.into())
    }
}

impl<'de> Deserialize<'de> for Resource {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Node::convert(deserializer, |node| {
            if let Content::List(_) = node.content {
                let mut json = Vec::new();
                write_as_json(node, &mut json)?;
                return Ok(Self::Inline(String::from_utf8_lossy(&json).into_owned()));
            }
            match node.text()?.as_ref().into() {
                Self::File(_) => JobPath::from_node(node).map(Self::File),
                inline => inline.check().map(|()| inline),
            }
        })
    }
}

/// Numbers keep their text, and so every digit.
fn write_as_json(node: &Node, out: &mut Vec<u8>) -> Result<()> {
    let is_literal = |text: &str| {
        !text.starts_with(['"', '[', '{']) && sprag_core::document::check(text.as_bytes(), 0..text.len()).is_ok()
    };
    let (brackets, items): (_, Vec<_>) = match &node.content {
        Content::List(items) => (b"[]", items.iter().map(|item| (None, item)).collect()),
        Content::Map(entries) => (b"{}", entries.iter().map(|(key, value)| (Some(key), value)).collect()),
        single => {
            match single {
                _ if node.is_null() => out.extend_from_slice(b"null"),
                Content::Plain(text) if is_literal(text) => out.extend_from_slice(text.as_bytes()),
                Content::Substituted(Ok(substituted)) => substituted.value.value().write_json(out),
                _ => write_json_string(&node.text()?, out),
            }
            return Ok(());
        }
    };
    out.push(brackets[0]);
    for (index, (key, value)) in items.into_iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        if let Some(key) = key {
            write_json_string(&key.text()?, out);
            out.push(b':');
        }
        write_as_json(value, out)?;
    }
    out.push(brackets[1]);
    Ok(())
}

impl Resource {
    fn check(&self) -> Result<()> {
        let Self::Inline(text) = self else { return Ok(()) };
        serde_json::from_str::<serde::de::IgnoredAny>(text).map(drop).map_err(|error| {
            Error::bad_job(format!("the inline array is no JSON: {error}"))
                .with_cure(r#"write it like ["a", "b"], or as ./[name if it is a file's path"#)
        })
    }
}

/// Reads the elements of an array. Single values arrive in the column `value`, and objects as documents.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ArrayReader {
    /// The array itself if it starts with `[`, and otherwise the path of a JSON file.
    pub resource: Resource,
    /// The type of single values; text by default. `json` takes any element as it is.
    #[serde(rename = "type")]
    pub ty: Option<Type>,
    /// How single values are spelled, as for a column.
    pub format: Option<String>,
    /// The columns to pick out of each object.
    pub columns: Option<Columns>,
    /// A file's encoding; UTF-8 by default. A byte-order mark overrules it.
    #[serde(default)]
    pub encoding: Charset,
    /// The size of the largest element, 16 MiB by default. A larger one stops the step.
    pub max_record_bytes: Option<u32>,
    /// Takes a file of no bytes for an empty array.
    #[serde(default)]
    pub allow_empty: bool,
    /// How a file is compressed. By default its name shows it, by `.gz` or `.zst`.
    pub compression: Option<Compression>,
    /// A further column for the name of each element's file.
    pub file_column: Option<String>,
    /// A further column for the whole path of each element's file.
    pub path_column: Option<String>,
    /// A further column for the line on which each element starts.
    pub line_column: Option<String>,
}

impl ArrayReader {
    /// A reader of this array, with the default settings.
    pub fn new(resource: impl Into<Resource>) -> Self {
        let (resource, encoding) = (resource.into(), Charset::default());
        Self {
            resource,
            ty: None,
            format: None,
            columns: None,
            encoding,
            max_record_bytes: None,
            allow_empty: false,
            compression: None,
            file_column: None,
            path_column: None,
            line_column: None,
        }
    }

    /// Reads each element as a `T`. One that does not fit is a bad record.
    pub fn items<T: DeserializeOwned>(self) -> ArrayItems<T> {
        ArrayItems { array: self, item: PhantomData }
    }

    fn input(&self) -> Input<'_> {
        let (location, charset) = match &self.resource {
            Resource::Inline(text) => (Location::Inline(text), Charset::default()),
            Resource::File(path) => (Location::Path(path.as_path()), self.encoding),
        };
        let Self { compression, max_record_bytes, allow_empty, .. } = *self;
        Input { location, charset, compression, max_record_bytes, allow_empty }
    }

    fn tags(&self) -> Tags {
        Tags { file: self.file_column.clone(), path: self.path_column.clone(), line: self.line_column.clone() }
    }

    /// Opens each of its files with the layout that `layout` gives.
    fn open_as<T: Fit, D: Decode<T>>(
        &self,
        cx: &Context,
        resume: Resume<'_>,
        layout: fn(&Self, &mut Cutter) -> Result<D>,
    ) -> Result<Box<dyn Source<T>>> {
        let reader = self.clone();
        crate::input::open(self.input(), cx, resume, move |location, cx, resume| {
            let mut cutter = JsonArray::open(Input { location, ..reader.input() }, cx)?;
            let layout = layout(&reader, &mut cutter)?;
            FileSource::resume(cutter, JsonArray, layout, Ending::Skip(0), resume)
        })
    }

    /// The layout, if the settings say which.
    fn declared(&self) -> Result<Option<Json>> {
        self.resource.check()?;
        self.input().record_limit()?;
        let column = Column { format: self.format.clone(), ..self.ty.unwrap_or_default().into() };
        match (&self.columns, self.ty.is_some() || self.format.is_some()) {
            (Some(_), true) => {
                Err(Error::bad_job("`type` is for single values and `columns` for objects").with_cure("remove one"))
            }
            (Some(columns), false) => Json::new(Some(columns)).map(Some),
            (None, true) => Json::scalars(&column).map(Some),
            (None, false) => Ok(None),
        }
    }
}

/// Objects if the first element is one, and otherwise text.
fn layout_of_first(cutter: &mut Cutter) -> Result<Json> {
    let first = match cutter.mended.clone() {
        Some(records) => records,
        None => cutter.peek(&JsonArray, 1).map(|cut| cutter.show(cut))?,
    };
    if first.count() > 0 && first.bytes(0).starts_with(b"{") {
        Json::objects()
    } else {
        Json::scalars(&Column::default())
    }
}

impl Reader for ArrayReader {
    fn endpoint(&self) -> Endpoint {
        match &self.resource {
            Resource::Inline(text) => {
                Endpoint::named(format!("inline array {:016x}", xxhash_rust::xxh3::xxh3_64(text.as_bytes())))
            }
            Resource::File(path) => path.endpoint(),
        }
    }

    fn check(&self, cx: &Context) -> Result<Option<SchemaRef>> {
        let schema = match (self.declared()?, &self.resource) {
            (None, Resource::Inline(_)) => Some(layout_of_first(&mut JsonArray::open(self.input(), cx)?)?.shape()),
            (declared, _) => declared.map(|layout| layout.shape()),
        };
        schema.map(|schema| self.tags().schema(schema)).transpose()
    }

    fn open(&self, cx: &Context, resume: Resume<'_>) -> Result<Box<dyn Source>> {
        let layout =
            |reader: &Self, cutter: &mut Cutter| reader.declared()?.map_or_else(|| layout_of_first(cutter), Ok);
        self.tags().add_to(self.open_as(cx, resume, layout)?)
    }
}

/// Reads an array into values of the user's own type. See [`ArrayReader::items`].
pub struct ArrayItems<T> {
    array: ArrayReader,
    item: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned + Send + 'static> Reader<Vec<T>> for ArrayItems<T> {
    fn endpoint(&self) -> Endpoint {
        self.array.endpoint()
    }

    fn check(&self, _: &Context) -> Result<Option<()>> {
        self.array.resource.check().map(Some)
    }

    fn open(&self, cx: &Context, resume: Resume<'_>) -> Result<Box<dyn Source<Vec<T>>>> {
        self.array.open_as(cx, resume, |_, _| Ok(Deserialized))
    }
}
