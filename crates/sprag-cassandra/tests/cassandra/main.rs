//! The connector on a real Cassandra server.

mod cassandra {
    mod connecting;
    mod reading;
    mod support;
    mod tasks;
    mod writing;
}
