//! TLS, as the URL's options ask for it.

use std::path::Path;
use std::sync::Arc;

use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use sprag_core::settings::Url;
use sprag_core::tls::{Trust, certificates, client_config};
use sprag_core::{Error, Result};

use crate::connection::option;

/// What is checked of a node's certificate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verify {
    Authority,
    AuthorityAndName,
}

/// The URL's `sslmode`; `None` for no TLS.
pub fn mode(url: &Url) -> Result<Option<Verify>> {
    let names_files = ["sslrootcert", "sslcert", "sslkey"].iter().any(|name| option(url, name).is_some());
    match option(url, "sslmode") {
        None => Ok(names_files.then_some(Verify::AuthorityAndName)),
        Some("disable") => Ok(None),
        Some("verify-ca") => Ok(Some(Verify::Authority)),
        Some("verify-full") => Ok(Some(Verify::AuthorityAndName)),
        Some(other) => Err(Error::bad_job(format!("Cassandra has no `sslmode={other}`"))
            .with_cure("write verify-full, verify-ca or disable; `sslrootcert=FILE` names a private authority")),
    }
}

pub fn config(url: &Url) -> Result<Option<Arc<ClientConfig>>> {
    let Some(verify) = mode(url)? else { return Ok(None) };
    let file = |name| option(url, name).map(Path::new);
    let authorities = match file("sslrootcert") {
        Some(path) => certificates(path)?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    if authorities.is_empty() {
        return Err(Error::fatal("no certificate authority is trusted")
            .with_cure("name the authority's PEM file in the URL, as `sslrootcert=FILE`"));
    }
    // The driver knows a node only by its address, so a certificate may also name a host of the URL.
    let hosts = url.hosts().iter().filter_map(|(host, _)| ServerName::try_from(host.clone()).ok());
    let trust = Trust { authorities, other_names: (verify == Verify::AuthorityAndName).then(|| hosts.collect()) };
    let identity = file("sslcert").map(|certificate| (certificate, file("sslkey").unwrap_or(certificate)));
    Ok(Some(Arc::new(client_config(Some(trust), identity)?)))
}
