//! The readers: each a set of settings that chooses a framing and a layout.

/// Declares a reader with the settings that all readers of files have, and a chained setter for each of its own.
macro_rules! file_reader {
    ($(#[$about:meta])* $name:ident { $($(#[$meta:meta])* $field:ident: $ty:ty,)* }) => {
        $(#[$about])*
        #[derive(Clone, Debug, serde::Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            /// The file, or `-` for standard input.
            pub path: sprag_core::settings::JobPath,
            $($(#[$meta])* #[serde(default)] pub $field: $ty,)*
            /// The file's encoding; UTF-8 by default. A byte-order mark overrules it.
            #[serde(default)]
            pub encoding: crate::Charset,
            /// The size of the largest record, 16 MiB by default. A larger one stops the step.
            pub max_record_bytes: Option<u32>,
            /// Whether a file of no bytes means no records. By default it does, unless a header or brackets are due.
            pub allow_empty: Option<bool>,
        }

        impl $name {
            /// A reader of this file, with the default settings.
            pub fn new(path: impl Into<sprag_core::settings::JobPath>) -> Self {
                Self {
                    path: path.into(),
                    $($field: Default::default(),)*
                    encoding: Default::default(),
                    max_record_bytes: None,
                    allow_empty: None,
                }
            }

            $($(#[$meta])*
            #[must_use]
            pub fn $field(self, $field: impl Into<$ty>) -> Self {
                Self { $field: $field.into(), ..self }
            })*

            fn input(&self, allow_empty: bool) -> crate::input::Input<'_> {
                crate::input::Input {
                    location: crate::input::Location::Path(&self.path),
                    charset: self.encoding,
                    max_record_bytes: self.max_record_bytes,
                    allow_empty: self.allow_empty.unwrap_or(allow_empty),
                }
            }
        }
    };
}

mod array;
mod csv;
mod flat_file;
mod header;
mod json;

pub use array::{ArrayItems, ArrayReader, Resource};
pub use csv::CsvReader;
pub use flat_file::{FlatFileReader, MappedLines};
pub use json::{JsonLinesReader, JsonReader};
