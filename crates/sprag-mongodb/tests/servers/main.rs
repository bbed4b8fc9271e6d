//! The reader and the writer on real servers.

mod mongodb_reader;
mod mongodb_types;
mod mongodb_writer;
mod support;
