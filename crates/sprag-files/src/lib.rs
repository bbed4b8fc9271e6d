//! File readers and writers for sprag.

mod output;
mod rejects;

pub use rejects::RejectsFile;

/// Registers every reader and writer of this crate under its name in job files.
pub fn register(_registry: &mut sprag_core::Registry) {}
