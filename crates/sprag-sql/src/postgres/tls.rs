//! TLS with the meanings that libpq gives to `sslmode`.

use std::path::PathBuf;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use sprag_core::{Classify, Error, Place, Result, did_you_mean};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::options::Options;

const MODES: [(&str, &[SslMode]); 6] = [
    ("disable", &[SslMode::Disable]),
    ("allow", &[SslMode::Disable, SslMode::Require]),
    ("prefer", &[SslMode::Prefer, SslMode::Disable]),
    ("require", &[SslMode::Require]),
    ("verify-ca", &[SslMode::Require]),
    ("verify-full", &[SslMode::Require]),
];

/// Takes the TLS settings out of `options`. Returns the connector, and the ways to try it, in order.
pub(super) fn connector(options: &mut Options) -> Result<(MakeRustlsConnect, &'static [SslMode])> {
    let mut file = |option: &str, usual: &str| {
        let usual = || std::env::home_dir().map(|home| home.join(".postgresql").join(usual)).filter(|it| it.exists());
        options.remove(option).map(PathBuf::from).or_else(usual)
    };
    let root = file("sslrootcert", "root.crt");
    let identity = (file("sslcert", "postgresql.crt"), file("sslkey", "postgresql.key"));
    let trusts_system = root.as_ref().is_some_and(|root| root.as_os_str() == "system");
    let mode = options.remove("sslmode").unwrap_or_else(|| if trusts_system { "verify-full" } else { "prefer" }.into());
    let (_, attempts) = MODES.iter().find(|(name, _)| *name == mode).ok_or_else(|| {
        Error::bad_job(format!("unknown sslmode `{mode}`")).with_cure(did_you_mean(&mode, MODES.map(|(name, _)| name)))
    })?;
    let certificates = match root {
        _ if trusts_system && mode != "verify-full" => {
            return Err(Error::bad_job("sslrootcert=system needs sslmode=verify-full"));
        }
        _ if trusts_system => Some(rustls_native_certs::load_native_certs().certs),
        Some(root) if mode != "disable" => Some(read_certificates(&root)?),
        None if mode.starts_with("verify") => {
            return Err(Error::fatal(format!("sslmode={mode} needs a root certificate"))
                .with_cure("name its file in `sslrootcert` or PGSSLROOTCERT, or set that to `system`"));
        }
        _ => None,
    };
    let roots = certificates.map(|certificates| {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates);
        roots
    });
    let provider = Arc::new(aws_lc_rs::default_provider());
    let algorithms = provider.signature_verification_algorithms;
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions().or_fatal()?;
    let verifier = Verifier { roots, checks_name: mode == "verify-full", algorithms };
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let config = match identity {
        (Some(certificate), Some(key)) => {
            let private = PrivateKeyDer::from_pem_file(&key).map_err(|error| unreadable(&key, error))?;
            builder.with_client_auth_cert(read_certificates(&certificate)?, private).or_fatal()?
        }
        (Some(_), None) => return Err(Error::fatal("`sslcert` needs `sslkey`")),
        (None, _) => builder.with_no_client_auth(),
    };
    Ok((MakeRustlsConnect::new(config), attempts))
}

fn read_certificates(path: &PathBuf) -> Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_file_iter(path).and_then(Iterator::collect).map_err(|error| unreadable(path, error))
}

fn unreadable(path: &PathBuf, error: rustls::pki_types::pem::Error) -> Error {
    Error::fatal(format!("cannot read the certificate or key: {error}")).at(Place::file(path))
}

/// Checks as much as the mode asks: nothing, the chain, or the chain and the host name.
#[derive(Debug)]
struct Verifier {
    roots: Option<RootCertStore>,
    checks_name: bool,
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
            if self.checks_name {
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
