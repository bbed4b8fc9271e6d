//! The real binary on real MongoDB servers.
#![cfg(feature = "mongodb")]

mod mongodb {
    mod access;
    #[cfg(all(feature = "cassandra", feature = "postgres", feature = "mysql"))]
    mod across;
    mod crashes;
    mod support;
    mod tools;
}
