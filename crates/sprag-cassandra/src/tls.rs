//! TLS, as the URL's options ask for it.

use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use sprag_core::settings::Url;
use sprag_core::{Classify, Error, Place, Result};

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
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match option(url, "sslrootcert") {
        Some(path) => certificates(path)?,
        None => rustls_native_certs::load_native_certs().certs,
    });
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let standard = WebPkiServerVerifier::builder_with_provider(Arc::new(roots), Arc::clone(&provider)).build();
    let standard = standard.map_err(|error| {
        Error::fatal(format!("no certificate authority is trusted: {error}"))
            .with_cure("name the authority's PEM file in the URL, as `sslrootcert=FILE`")
    })?;
    let hosts = url.hosts().iter().filter_map(|(host, _)| ServerName::try_from(host.clone()).ok()).collect();
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions().or_fatal()?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(Verifier { standard, hosts, verify }));
    Ok(Some(Arc::new(match option(url, "sslcert") {
        None => builder.with_no_client_auth(),
        Some(path) => {
            let key_path = option(url, "sslkey").unwrap_or(path);
            let key = PrivateKeyDer::from_pem_file(key_path).map_err(|error| unreadable(key_path, error))?;
            builder.with_client_auth_cert(certificates(path)?, key).map_err(|error| unreadable(path, error))?
        }
    })))
}

fn certificates(path: &str) -> Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_file_iter(path).and_then(Iterator::collect).map_err(|error| unreadable(path, error))
}

fn unreadable(path: &str, error: impl std::fmt::Display) -> Error {
    Error::fatal(format!("cannot use this file for TLS: {error}"))
        .at(Place::file(path))
        .with_cure("check the path, and that the file is in PEM form")
}

/// The driver knows a node only by its address, so a certificate may also name a host of the URL.
#[derive(Debug)]
struct Verifier {
    standard: Arc<WebPkiServerVerifier>,
    hosts: Vec<ServerName<'static>>,
    verify: Verify,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        address: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let check = |name: &ServerName<'_>| self.standard.verify_server_cert(certificate, chain, name, ocsp, now);
        match self.hosts.iter().fold(check(address), |outcome, host| outcome.or_else(|_| check(host))) {
            // The name is checked last, so the chain was good.
            Err(rustls::Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) if self.verify == Verify::Authority => Ok(ServerCertVerified::assertion()),
            outcome => outcome,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.standard.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.standard.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.standard.supported_verify_schemes()
    }
}
