//! The MongoDB reader and writer for sprag.
//!
//! Whole documents travel as Extended JSON that keeps every BSON type and the order of fields.
//! On a replica set the checkpoint commits with the data; on a standalone server a replay changes nothing.

mod columns;
mod connection;
mod failure;
mod json;
mod raw;
mod read;
mod write;

pub use read::MongoReader;
pub use write::{Mode, MongoWriter};

/// Registers the reader and the writer as `mongodb`.
pub fn register(registry: &mut sprag_core::Registry) {
    registry.reader::<MongoReader>("mongodb").writer::<MongoWriter>("mongodb");
}
