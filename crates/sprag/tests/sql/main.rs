//! The SQL components on real databases, mostly through the real binary.

/// Runs each function, which takes a `Db`, as a test on each of the databases.
macro_rules! on {
    ($($module:ident: $kind:ident),+ => $tests:tt) => { $(on!(@one $module $kind $tests);)+ };
    (all => $tests:tt) => { on!(sqlite: Sqlite, postgres: Postgres, mysql: Mysql => $tests); };
    (@one $module:ident $kind:ident [$($test:ident),+ $(,)?]) => {
        mod $module {
            $(#[test]
            fn $test() {
                super::$test(crate::db::Db::new(crate::db::Kind::$kind));
            })+
        }
    };
}

mod conformance;
mod connecting;
mod db;
mod driving;
mod kills;
mod mapper;
mod mysql;
mod outages;
mod postgres;
mod proxy;
mod reading;
mod sqlite;
mod tasks;
mod types;
mod writing;
