//! The Cassandra reader and writer for sprag.
