//! The `parquet` reader.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use sprag_core::column::{Column, Columns, Type};
use sprag_core::settings::FilePattern;
use sprag_core::{Classify, Context, Error, Result, Resume, SchemaRef, Source};

use super::source::RowGroups;
use crate::framing::Lines;
use crate::input::{Cutter, Ending, FileSource, Input, Location};
use crate::layout::Json;

/// Reads Parquet. Lists, maps and structs arrive as `json`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ParquetReader {
    /// The file, or a pattern such as `in/*.parquet`.
    pub path: FilePattern,
    /// The columns to read, and the types to give them. By default all, with the file's types.
    pub columns: Option<Columns>,
    /// A further column for the name of each row's file.
    pub file_column: Option<String>,
    /// A further column for the whole path of each row's file.
    pub path_column: Option<String>,
    /// A further column for the number of each row in its file, from 1.
    pub line_column: Option<String>,
}

rows_reader!(ParquetReader);

impl ParquetReader {
    /// A reader of this file, with the default settings.
    pub fn new(path: impl Into<FilePattern>) -> Self {
        Self { path: path.into(), columns: None, file_column: None, path_column: None, line_column: None }
    }

    fn input(&self, allow_empty: bool) -> Input<'_> {
        let (charset, compression, max_record_bytes) = Default::default();
        Input { location: Location::Path(self.path.as_path()), charset, compression, max_record_bytes, allow_empty }
    }

    fn declared(&self, _: &Context) -> Result<Option<SchemaRef>> {
        self.columns.as_ref().map(Columns::schema).transpose()
    }

    fn open_one(&self, location: Location<'_>, cx: &Context, resume: Resume<'_>) -> Result<Box<dyn Source>> {
        if let Location::Path(path) = location {
            if path == "-" || path.metadata().is_ok_and(|found| !found.is_file()) {
                return Err(Error::fatal(format!("{} is no plain file, as Parquet must be", path.display()))
                    .with_cure("name a file, or a pattern such as folder/*.parquet"));
            }
            return Ok(Box::new(RowGroups::open(Arc::from(path), self.columns.as_ref(), resume)?));
        }
        // A rejected row is a JSON object, and the names and types of its columns stand as its header.
        let cutter = Cutter::open(Input { location, ..self.input(true) }, cx)?;
        let columns: Columns = match &self.columns {
            Some(declared) => {
                declared.iter().map(|(name, column)| (name, Column { path: None, ..column.clone() })).collect()
            }
            None => {
                let header = cutter.heading.header.as_deref().unwrap_or_default();
                serde_json::from_str::<Vec<(String, Type)>>(header).or_fatal()?.into_iter().collect()
            }
        };
        FileSource::resume(cutter, Lines::all(), Json::new(Some(&columns))?, Ending::Skip(0), resume)
    }
}
