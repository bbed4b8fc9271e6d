//! The readers: each a set of settings that chooses a framing and a layout.

/// Declares a reader with the settings that all readers of files have, and a chained setter for each of its own.
macro_rules! file_reader {
    ($(#[$about:meta])* $name:ident { $($(#[$meta:meta])* $field:ident: $ty:ty,)* }) => {
        $(#[$about])*
        #[derive(Clone, Debug, serde::Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            /// The file, a pattern such as `in/*.csv`, or `-` for standard input.
            pub path: sprag_core::settings::FilePattern,
            $($(#[$meta])* #[serde(default)] pub $field: $ty,)*
            /// The file's encoding; UTF-8 by default. A byte-order mark overrules it.
            #[serde(default)]
            pub encoding: crate::Charset,
            /// The size of the largest record, 16 MiB by default. A larger one stops the step.
            pub max_record_bytes: Option<u32>,
            /// Whether a file of no bytes means no records. By default it does, unless a header or brackets are due.
            pub allow_empty: Option<bool>,
            /// How the file is compressed. By default its name shows it, by `.gz` or `.zst`.
            pub compression: Option<crate::Compression>,
            /// A further column for the name of each record's file.
            pub file_column: Option<String>,
            /// A further column for the whole path of each record's file.
            pub path_column: Option<String>,
            /// A further column for the line on which each record starts.
            pub line_column: Option<String>,
        }

        impl $name {
            /// A reader of this file, with the default settings.
            pub fn new(path: impl Into<sprag_core::settings::FilePattern>) -> Self {
                Self {
                    path: path.into(),
                    $($field: Default::default(),)*
                    encoding: Default::default(),
                    max_record_bytes: None,
                    allow_empty: None,
                    compression: None,
                    file_column: None,
                    path_column: None,
                    line_column: None,
                }
            }

            $($(#[$meta])*
            #[must_use]
            pub fn $field(self, $field: impl Into<$ty>) -> Self {
                Self { $field: $field.into(), ..self }
            })*

            fn input_at<'a>(&'a self, location: crate::input::Location<'a>, allow_empty: bool) -> crate::input::Input<'a> {
                crate::input::Input { location, ..self.input(allow_empty) }
            }

            fn input(&self, allow_empty: bool) -> crate::input::Input<'_> {
                crate::input::Input {
                    location: crate::input::Location::Path(self.path.as_path()),
                    compression: self.compression,
                    charset: self.encoding,
                    max_record_bytes: self.max_record_bytes,
                    allow_empty: self.allow_empty.unwrap_or(allow_empty),
                }
            }
        }
    };
}

/// Makes a reader of a struct with a `path`, the settings for [`Tags`](crate::input::Tags), and three methods:
/// `input`, `declared` for the checked columns, and `open_one`, which opens one file.
macro_rules! rows_reader {
    ($name:ident) => {
        impl $name {
            fn tags(&self) -> crate::input::Tags {
                let (file, path, line) = (self.file_column.clone(), self.path_column.clone(), self.line_column.clone());
                crate::input::Tags { file, path, line }
            }
        }

        impl sprag_core::Reader for $name {
            fn endpoint(&self) -> sprag_core::Endpoint {
                self.path.as_job_path().endpoint()
            }

            fn check(&self, cx: &sprag_core::Context) -> Result<Option<sprag_core::SchemaRef>> {
                self.input(true).record_limit()?;
                self.declared(cx)?.map(|schema| self.tags().schema(schema)).transpose()
            }

            fn open(&self, cx: &Context, resume: Resume<'_>) -> Result<Box<dyn Source>> {
                let reader = self.clone();
                let source = crate::input::open(self.input(true), cx, resume, move |location, cx, resume| {
                    reader.open_one(location, cx, resume)
                });
                self.tags().add_to(source?)
            }
        }
    };
}

mod array;
mod csv;
mod flat_file;
mod header;
mod json;
mod shaped;

pub use array::{ArrayItems, ArrayReader, Resource};
pub use csv::CsvReader;
pub use flat_file::{FlatFileReader, MappedLines};
pub use json::{JsonLinesReader, JsonReader};
