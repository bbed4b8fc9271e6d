//! The Cassandra reader, writer and task for sprag.

mod cells;
mod connection;
mod cql;
mod failure;
mod reader;
mod table;
mod task;
mod tls;
mod value;
mod writer;

pub use connection::Consistency;
pub use reader::{CassandraReader, TokenRange, TokenRanges, split_ring};
pub use task::CassandraTask;
pub use writer::{CassandraWriter, Nulls};

/// Registers the reader, the writer and the task, each as `cassandra`, and the partitioner `token_range`.
pub fn register(registry: &mut sprag_core::Registry) {
    registry.reader::<CassandraReader>("cassandra").writer::<CassandraWriter>("cassandra");
    registry.task::<CassandraTask>("cassandra").partitioner::<TokenRanges>("token_range");
}
