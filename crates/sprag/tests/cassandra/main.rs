//! The real binary on a real Cassandra server.
#![cfg(feature = "cassandra")]

mod cassandra {
    mod crashes;
    mod support;
    mod types;
}
