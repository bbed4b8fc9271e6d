//! The file readers and writers, through their public settings.

mod compression;
mod conformance;
mod copybooks;
mod csv;
mod fed_back;
mod flat_file;
mod json;
mod layouts;
mod many;
mod output;
#[cfg(feature = "parquet")]
mod parquet;
mod record_types;
mod resume;
mod rolled;
mod round_trips;
mod saved;
mod support;
mod twin;
