//! JDBC URLs and driver properties for SQLite, PostgreSQL and MySQL.

use sprag_core::Result;
use sprag_core::settings::canonical_path;

use super::url::Address;
use crate::xml::artifact::{Artifact, Property, Settings};

/// How the names of the options start that only tune a driver, in lower case.
const TUNING: &str = "allowmultiqueries allowpublickeyretrieval assumeminserverversion autoreconnect binarytransfer \
    busy_timeout cache characterencoding connecttimeout defaultfetchsize defaultrowfetchsize elidesetautocommits \
    journal_mode logger logintimeout maintaintimestats preparedstatementcache preparethreshold prepstmtcache \
    rewritebatched sockettimeout stringtype synchronous tcpkeepalive usecompression usecursorfetch \
    uselegacydatetimecode uselocal useserverprepstmts useunicode";

/// The `url` setting, with the user and the password in it.
pub(super) fn connection(artifact: &Artifact<'_>) -> Result<Settings> {
    artifact.refuse("dataSourceLookup jndi", "there is no JNDI: give `url`, `user` and `password`")?;
    artifact.ignore("driver user password");
    let url = artifact.required("url")?;
    let text = url.text().trim().strip_prefix("jdbc:").unwrap_or(url.text().trim());
    let properties = artifact.get("properties");
    let more = properties.map(Property::pairs).transpose()?.unwrap_or_default();
    let more = more.into_iter().map(|(name, value)| (properties.unwrap_or(url), name, value));

    let mut address = match text.split_once(':').unwrap_or_default() {
        ("sqlite", rest) => {
            let (path, query) = rest.strip_prefix("file:").unwrap_or(rest).split_once('?').unwrap_or((rest, ""));
            let names = query.split('&').filter_map(|option| Some((url, option.split_once('=')?.0.to_owned())));
            names
                .chain(more.map(|(source, name, _)| (source, name)))
                .try_for_each(|(source, name)| tuning(source, &name))?;
            let path = path.strip_prefix("file:").unwrap_or(path);
            let path = if ["", ":memory:"].contains(&path) { path.into() } else { canonical_path(path.as_ref()) };
            return Ok(Settings::default().with("url", url.saying(format!("sqlite:{}", path.display()))));
        }
        ("postgresql", database) if !database.starts_with("//") => {
            Address::parse(&format!("postgres://localhost/{}", database.trim_start_matches('/')), url)?
        }
        ("postgresql" | "postgres" | "mysql" | "mariadb", _) => Address::parse(text, url)?,
        _ => return Err(url.unsupported("for this database ", "use jdbc:postgresql:, jdbc:mysql: or jdbc:sqlite:")),
    };
    let is_jdbc = text.len() < url.text().trim().len();
    let given = if is_jdbc { std::mem::take(&mut address.options) } else { Vec::new() };
    if given.iter().any(|(name, value)| value.is_empty() && !["ssl", "password"].contains(&name.as_str())) {
        // It is not named, as it may be the rest of a password.
        return Err(url.error("has an option with no value").with_cure("remove it; in a password, write %26 for &"));
    }
    let mut tls = Vec::new();
    for (source, name, value) in given.into_iter().map(|(name, value)| (url, name, value)).chain(more) {
        let is_on = value.is_empty() || value.eq_ignore_ascii_case("true");
        let mut pass = |name: &str, value: String| address.options.push((name.to_owned(), value));
        match (address.scheme, name.to_lowercase().as_str()) {
            (_, "user") => address.user = Some(value),
            (_, "password") => address.password = Some(value),
            (_, "sslmode") => pass("sslmode", value),
            ("postgres", own @ ("sslrootcert" | "sslcert" | "sslkey" | "options")) => pass(own, value),
            ("postgres", "applicationname") => pass("application_name", value),
            ("postgres", "currentschema") => pass("options", format!("-csearch_path={}", value.replace(' ', r"\ "))),
            ("postgres", "ssl") => tls.extend(is_on.then_some((0, "verify-full"))),
            ("mysql", "verifyservercertificate") => tls.extend(is_on.then_some((1, "verify_ca"))),
            ("mysql", "requiressl") => tls.extend(is_on.then_some((2, "required"))),
            ("mysql", "usessl") => tls.push(if is_on { (2, "required") } else { (0, "disabled") }),
            ("mysql", "servertimezone" | "connectiontimezone") if ["UTC", "GMT"].contains(&value.as_str()) => {}
            _ => tuning(source, &name)?,
        }
    }
    // The older switches count only without a mode, and the one of the lowest rank decides.
    if let Some((_, mode)) = tls.into_iter().min().filter(|_| !address.has_option("sslmode")) {
        address.options.push(("sslmode".to_owned(), mode.to_owned()));
    }
    let server: Vec<_> =
        address.options.extract_if(.., |(name, _)| name == "options").map(|(_, value)| value).collect();
    address.options.extend((!server.is_empty()).then(|| ("options".to_owned(), server.join(" "))));
    address.log_in(artifact);
    Ok(Settings::default().with("url", url.saying(address.expose())))
}

fn tuning(source: &Property, name: &str) -> Result<()> {
    if TUNING.split_whitespace().any(|start| name.to_lowercase().starts_with(start)) {
        return Ok(());
    }
    Err(source.unsupported(format_args!("with the option `{name}` "), "remove the option"))
}
