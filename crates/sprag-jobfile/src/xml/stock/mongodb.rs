//! `mongoItemReader` and `mongoItemWriter`.

use sprag_core::{Reader, Result, Writer};

use super::url::Address;
use crate::xml::artifact::{Artifact, Settings};

fn connection(artifact: &Artifact<'_>) -> Result<Settings> {
    artifact.refuse("mongoClientLookup", "there is no JNDI: give `uri`")?;
    artifact.ignore("host user password options");
    let source = artifact.get("uri").map_or_else(|| artifact.required("host"), Ok)?;
    let mut address = match source.name.as_str() {
        "uri" => Address::parse(source.text(), source)?,
        _ => {
            let options = artifact.get("options").map_or("", |options| options.text());
            let mut address = Address::parse(&format!("mongodb://{}/?{options}", source.list().join(",")), source)?;
            address.log_in(artifact);
            address
        }
    };
    let path = std::mem::take(&mut address.database);
    let (home, collection) = path.split_once('.').unwrap_or((&path, ""));
    let named = |name, in_uri: &str| match artifact.get(name) {
        None if !in_uri.is_empty() => Ok(in_uri.to_owned()),
        _ => artifact.required(name).map(|given| given.text().to_owned()),
    };
    address.database = named("database", home)?;
    // The user stays in the database that the `uri` names, or in `admin` if it names none.
    if source.name == "uri" && address.user.is_some() && home != address.database && !address.has_option("authSource") {
        address.options.push(("authSource".to_owned(), if home.is_empty() { "admin" } else { home }.to_owned()));
    }
    Ok(Settings::default()
        .with("url", source.saying(address.expose()))
        .with("collection", source.saying(named("collection", collection)?)))
}

pub(super) fn reader(artifact: &Artifact<'_>) -> Result<Box<dyn Reader>> {
    let mut settings = connection(artifact)?.with("skip", artifact.node("skip")).with("limit", artifact.node("limit"));
    for (name, key) in [("criteria", "filter"), ("projection", "projection"), ("sort", "sort")] {
        settings = settings
            .with(key, artifact.get(name).map(|given| given.json().map(|json| given.saying(json))).transpose()?);
    }
    let batch_size = artifact.node("batchSize").filter(|size| size.read() != Ok(0u32));
    artifact.connect(&artifact.registry().readers, "mongodb", settings.with("batch_size", batch_size))
}

pub(super) fn writer(artifact: &Artifact<'_>) -> Result<Box<dyn Writer>> {
    artifact.connect(&artifact.registry().writers, "mongodb", connection(artifact)?)
}
