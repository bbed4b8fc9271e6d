//! The file readers and writers, through their public settings.

mod compression;
mod conformance;
mod csv;
mod fed_back;
mod flat_file;
mod json;
mod many;
mod output;
#[cfg(feature = "parquet")]
mod parquet;
mod resume;
mod rolled;
mod saved;
mod support;
mod twin;
