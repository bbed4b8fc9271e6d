//! The file readers and writers, through their public settings.

mod conformance;
mod csv;
mod flat_file;
mod json;
mod output;
mod resume;
mod saved;
mod support;
mod twin;
