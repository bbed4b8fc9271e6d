//! Passwords, TLS, variables and privileges. The servers' certificate names `localhost` only.

use sprag_testkit::Ran;

use crate::db::{Db, Kind};

on!(postgres: Postgres, mysql: Mysql => [
    tls_modes_mean_what_the_databases_own_client_means,
    a_password_is_used_and_never_shown,
    a_role_that_may_not_create_the_checkpoint_table_gets_its_definition,
]);

/// Prints whether the connection is encrypted. The home folder is empty, so no usual file plays a part.
fn probe(db: &Db, settings: &str, variables: &[(&str, &str)]) -> Ran {
    let query = db.pick(
        "",
        "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()",
        "SELECT IF(variable_value = '', 'false', 'true') AS `ssl` FROM performance_schema.session_status WHERE variable_name = 'Ssl_cipher'",
    );
    let job = db.job(&format!("read: {{sql: {{{settings}, query: \"{query}\"}}}}, write: {{csv: {{path: '-'}}}}"));
    db.sprag
        .command(&["run", &job])
        .env("HOME", db.sprag.folder())
        .envs(variables.iter().copied())
        .output()
        .unwrap()
        .into()
}

fn tls_modes_mean_what_the_databases_own_client_means(db: Db) {
    let ca = std::env::var("SPRAG_TEST_CA").expect("SPRAG_TEST_CA");
    // An empty list of roots trusts nobody.
    let stranger = db.sprag.file("stranger.pem", "").display().to_string();
    for (host, mode, root, outcome) in [
        ("127.0.0.1", "", "", Ok("true")),
        ("127.0.0.1", "disable", "", Ok("false")),
        ("127.0.0.1", "require", "", Ok("true")),
        ("127.0.0.1", "verify-ca", &*ca, Ok("true")),
        ("127.0.0.1", "verify-ca", &*stranger, Err("")),
        ("127.0.0.1", "verify-full", &*ca, Err("not valid for name")),
        ("localhost", "verify-full", &*ca, Ok("true")),
        ("localhost", "verify-full", "", Err("certificate")),
    ] {
        let options = [("sslmode", mode), ("sslrootcert", root)].into_iter().filter(|(_, value)| !value.is_empty());
        let options: String = options.map(|(name, value)| format!("&{name}={value}")).collect();
        let ran =
            probe(&db, &format!("url: '{}{}{options}'", db.url.replace("127.0.0.1", host), db.pick("", "", "?")), &[]);
        match outcome {
            Ok(encrypted) => assert_eq!(ran.stdout, format!("ssl\n{encrypted}\n"), "{host} {mode}: {}", ran.stderr),
            Err(cause) => assert!(!ran.exits(1).says(cause).stderr.contains("will retry")),
        }
    }
}

fn a_password_is_used_and_never_shown(db: Db) {
    let password = db.url().password().unwrap().expose().to_owned();
    let bare = format!("url: '{}'", db.url.replace(&format!(":{password}@"), "@"));
    let refused =
        probe(&db, &format!("url: '{}'", db.url.replace(&password, "wrong-s3cret")), &[]).exits(1).says("password");
    assert!(!refused.stderr.contains("s3cret"));
    probe(&db, &bare, &[]).exits(1).says(db.pick("", "PGPASSWORD", "MYSQL_PWD"));
    probe(&db, &bare, &[(db.pick("", "PGPASSWORD", "MYSQL_PWD"), &password)]).exits(0);
    let ran = probe(&db, &format!("{bare}, password: '${{env.SECRET}}'"), &[("SECRET", &password)]).exits(0);
    let mut kept = ran.stderr.into_bytes();
    for file in std::fs::read_dir(db.sprag.folder().join("state")).unwrap() {
        kept.extend(std::fs::read(file.unwrap().path()).unwrap_or_default());
    }
    assert!(!String::from_utf8_lossy(&kept).contains(&password));
}

#[test]
fn postgres_takes_what_the_url_lacks_from_variables_and_the_password_file() {
    use std::os::unix::fs::PermissionsExt;
    let db = Db::new(Kind::Postgres);
    let url = db.url();
    let ((host, port), password) = (&url.hosts()[0], url.password().unwrap().expose());
    let port = port.unwrap().to_string();
    let place = [("PGHOST", &**host), ("PGPORT", &port), ("PGUSER", url.user().unwrap()), ("PGDATABASE", url.path())];
    let with = |more: &[(&str, &str)]| probe(&db, "url: 'postgres://'", &[&place, more].concat());
    assert_eq!(with(&[("PGPASSWORD", password), ("PGSSLMODE", "allow")]).exits(0).stdout, "ssl\nfalse\n");
    let file = db.sprag.file(".pgpass", format!("{host}:1:*:*:wrong\n{host}:{port}:*:*:{password}\n"));
    std::fs::set_permissions(file, PermissionsExt::from_mode(0o600)).unwrap();
    assert_eq!(with(&[]).exits(0).stdout, "ssl\ntrue\n");
    // With a root certificate, `require` verifies too.
    let nobody = db.sprag.file("nobody.pem", "").display().to_string();
    with(&[("PGSSLMODE", "require"), ("PGSSLROOTCERT", &nobody)]).exits(1).says("certificate");
}

fn a_role_that_may_not_create_the_checkpoint_table_gets_its_definition(db: Db) {
    let role = &db.name;
    let postgres = format!("CREATE ROLE {role} LOGIN PASSWORD 'p@ss/word'; GRANT USAGE ON SCHEMA {role} TO {role}");
    db.sql(db.pick("", &postgres, &format!("CREATE USER {role} IDENTIFIED BY 'p@ss/word'")));
    db.sql(&format!("CREATE TABLE t (id int); GRANT INSERT ON t TO {role}"));
    let settings = format!("table: t, user: {role}, password: p@ss/word");
    let refused = db.load("id\n1\n", &settings).stderr;
    if let Some(start) = refused.find("CREATE TABLE IF NOT EXISTS") {
        db.sql(refused[start..].lines().next().unwrap());
        db.sql(&format!("GRANT SELECT, INSERT, UPDATE ON sprag_checkpoint TO {role}"));
    }
    let ran = db.load("id\n1\n", &settings);
    db.sql(db.pick("", &format!("DROP OWNED BY {role}; DROP ROLE {role}"), &format!("DROP USER {role}")));
    assert!(refused.contains("administrator"), "{refused}");
    ran.exits(0);
    assert_eq!(db.sql("SELECT id FROM t"), ["1"]);
}
