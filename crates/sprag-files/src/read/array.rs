//! The `array` reader.

use std::marker::PhantomData;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use sprag_core::column::{Column, Columns, Type, write_json_string};
use sprag_core::settings::{Content, JobPath, Node};
use sprag_core::{Context, Endpoint, Error, Reader, Result, Resume, SchemaRef, Source};

use crate::Charset;
use crate::framing::JsonArray;
use crate::input::{Cutter, Ending, FileSource, Input, Location};
use crate::layout::{Decode, Deserialized, Json};

/// An array, or where it is: a list, JSON text that starts with `[`, or else the path of a JSON file.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(with = "Node", inline)]
pub enum Resource {
    /// The array as JSON text.
    Inline(String),
    /// A file that holds it, or `-` for standard input.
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
}

impl ArrayReader {
    /// A reader of this array, with the default settings.
    pub fn new(resource: impl Into<Resource>) -> Self {
        let (resource, encoding) = (resource.into(), Charset::default());
        Self { resource, ty: None, format: None, columns: None, encoding, max_record_bytes: None, allow_empty: false }
    }

    /// Reads each element as a `T`. One that does not fit is a bad record.
    pub fn items<T: DeserializeOwned>(self) -> ArrayItems<T> {
        ArrayItems { array: self, item: PhantomData }
    }

    fn input(&self) -> Input<'_> {
        let (location, charset) = match &self.resource {
            Resource::Inline(text) => (Location::Inline(text), Charset::default()),
            Resource::File(path) => (Location::Path(path), self.encoding),
        };
        Input { location, charset, max_record_bytes: self.max_record_bytes, allow_empty: self.allow_empty }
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
    let first = cutter.peek(&JsonArray, 1)?;
    let first = cutter.show(first);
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
        Ok(match (self.declared()?, &self.resource) {
            (None, Resource::Inline(_)) => Some(layout_of_first(&mut JsonArray::open(self.input(), cx)?)?.shape()),
            (declared, _) => declared.map(|layout| layout.shape()),
        })
    }

    fn open(&self, cx: &Context, resume: Resume<'_>) -> Result<Box<dyn Source>> {
        let mut cutter = JsonArray::open(self.input(), cx)?;
        let layout = self.declared()?.map_or_else(|| layout_of_first(&mut cutter), Ok)?;
        FileSource::resume(cutter, JsonArray, layout, Ending::Skip(0), resume)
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
        FileSource::resume(JsonArray::open(self.array.input(), cx)?, JsonArray, Deserialized, Ending::Skip(0), resume)
    }
}
