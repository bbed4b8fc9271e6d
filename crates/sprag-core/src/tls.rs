//! A TLS client that checks as much of a server as a URL's `sslmode` asks.

use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

use crate::{Classify, Error, Place, Result};

/// What a server's certificate must meet.
#[derive(Debug)]
pub struct Trust {
    /// The authorities, one of which signed it.
    pub authorities: Vec<CertificateDer<'static>>,
    /// It names the server that the driver connects to, or one of these. `None` takes any name.
    pub other_names: Option<Vec<ServerName<'static>>>,
}

/// The certificates of a PEM file.
pub fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_file_iter(path).and_then(Iterator::collect).map_err(|error| unusable(path, error))
}

/// With no `trust`, any server is taken. `identity` is the files of the client's certificate and of its key.
pub fn client_config(trust: Option<Trust>, identity: Option<(&Path, &Path)>) -> Result<ClientConfig> {
    let provider = Arc::new(aws_lc_rs::default_provider());
    let mut verifier =
        Verifier { roots: None, other_names: None, algorithms: provider.signature_verification_algorithms };
    if let Some(Trust { authorities, other_names }) = trust {
        verifier.roots.insert(RootCertStore::empty()).add_parsable_certificates(authorities);
        verifier.other_names = other_names;
    }
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions().or_fatal()?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let Some((certificate, key)) = identity else { return Ok(builder.with_no_client_auth()) };
    let private = PrivateKeyDer::from_pem_file(key).map_err(|error| unusable(key, error))?;
    builder.with_client_auth_cert(certificates(certificate)?, private).map_err(|error| unusable(certificate, error))
}

fn unusable(path: &Path, error: impl std::fmt::Display) -> Error {
    Error::fatal(format!("cannot read the certificate or key: {error}"))
        .at(Place::file(path))
        .with_cure("check the path, and that the file is in PEM form")
}

#[derive(Debug)]
struct Verifier {
    roots: Option<RootCertStore>,
    other_names: Option<Vec<ServerName<'static>>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(roots) = &self.roots {
            let parsed = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, self.algorithms.all)?;
            if let Some(others) = &self.other_names
                && !others.iter().any(|other| verify_server_name(&parsed, other).is_ok())
            {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
