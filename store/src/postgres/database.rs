//! Where the database is, and how far its certificate is checked. No message quotes the URL.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::Config;
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

const EXAMPLE: &str = "postgres://tidemark:PASSWORD@db.example.com/tidemark?sslmode=verify-full";

/// Not `Debug`: it holds the password.
#[derive(Clone)]
pub struct Database {
    pub(super) config: Config,
    pub(super) tls: MakeRustlsConnect,
}

impl Database {
    /// `sslmode` and `sslrootcert` mean what they mean to `psql`.
    pub fn from_url(url: &str) -> Result<Self, String> {
        let invalid = || {
            format!(
                "is not a PostgreSQL URL that Tidemark can use; write it as {EXAMPLE}, with special characters percent-encoded and no unknown parameter"
            )
        };
        let (address, query) = url.trim().split_once('?').unwrap_or((url.trim(), ""));
        if !address.starts_with("postgres://") && !address.starts_with("postgresql://") {
            return Err(invalid());
        }
        // The client library knows neither of the two in full, so it gets only the others.
        let (mut mode, mut root_file, mut others) = (None, None, Vec::new());
        for option in query.split('&').filter(|it| !it.is_empty()) {
            match url::form_urlencoded::parse(option.as_bytes()).next() {
                Some((key, value)) if key == "sslmode" => mode = Some(value),
                Some((key, value)) if key == "sslrootcert" => root_file = Some(value),
                _ => others.push(option),
            }
        }
        let mut config: Config = format!("{address}?{}", others.join("&"))
            .parse()
            .map_err(|_| invalid())?;
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return Err(invalid());
        }
        if config.get_application_name().is_none() {
            config.application_name("tidemark");
        }

        let uses_system_roots = root_file.as_deref() == Some("system");
        let usual = if uses_system_roots {
            "verify-full"
        } else {
            "prefer"
        };
        let mode = mode.as_deref().unwrap_or(usual);
        config.ssl_mode(match mode {
            "disable" => SslMode::Disable,
            "allow" | "prefer" => SslMode::Prefer,
            "require" | "verify-ca" | "verify-full" => SslMode::Require,
            _ => return Err(
                "has an unknown sslmode; use disable, prefer, require, verify-ca or verify-full"
                    .into(),
            ),
        });
        let checks_name = mode == "verify-full" || uses_system_roots;
        let roots = match root_file.filter(|_| !uses_system_roots) {
            Some(path) => Some(roots_in(&path)?),
            None if checks_name => Some(system_roots()),
            None if mode == "verify-ca" => {
                return Err("has sslmode=verify-ca, which needs sslrootcert=FILE".into());
            }
            None => None,
        };
        Ok(Self {
            config,
            tls: tls(roots, checks_name).map_err(|error| error.to_string())?,
        })
    }
}

fn roots_in(path: &str) -> Result<RootCertStore, String> {
    let certificates = CertificateDer::pem_file_iter(path);
    let certificates = certificates
        .map_err(|error| format!("names an sslrootcert that cannot be read: {error}"))?;
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates.flatten());
    if roots.is_empty() {
        return Err("names an sslrootcert that holds no certificate in PEM form".into());
    }
    Ok(roots)
}

fn system_roots() -> RootCertStore {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots
}

fn tls(
    roots: Option<RootCertStore>,
    checks_name: bool,
) -> Result<MakeRustlsConnect, rustls::Error> {
    #[expect(
        deprecated,
        reason = "it is the provider that the HTTP client is built with"
    )]
    let provider = rustls::crypto::ring::default_provider();
    let verifier = Verifier {
        roots,
        checks_name,
        algorithms: provider.signature_verification_algorithms,
    };
    let config = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    Ok(MakeRustlsConnect::new(config))
}

#[derive(Debug)]
struct Verifier {
    /// Without any, the connection is encrypted and the server is not identified.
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
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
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
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn several_hosts_and_other_options_pass_through() {
        let url = "postgresql://me:p%40ss@one:5432,two:5433/db?target_session_attrs=read-write&sslmode=require";
        let config = Database::from_url(url).unwrap().config;
        assert_eq!(config.get_ports(), [5432, 5433]);
        assert_eq!(config.get_password(), Some(&b"p@ss"[..]));
        assert_eq!(config.get_ssl_mode(), SslMode::Require);
    }

    #[test]
    fn a_refusal_names_the_fault_and_never_the_url() {
        for (url, fault) in [
            ("mysql://me:hunter2@db/db", "not a PostgreSQL URL"),
            (
                "postgres://me:hunter2@db:hunter2/db",
                "not a PostgreSQL URL",
            ),
            (
                "postgres://me:hunter2@db/db?sslmode=hunter2",
                "unknown sslmode",
            ),
            (
                "postgres://me:hunter2@db/db?sslmode=verify-ca",
                "needs sslrootcert",
            ),
            (
                "postgres://me:hunter2@db/db?sslrootcert=/hunter2",
                "cannot be read",
            ),
        ] {
            let refusal = Database::from_url(url).err().unwrap();
            assert!(
                refusal.contains(fault) && !refusal.contains("hunter2"),
                "{refusal}"
            );
        }
    }
}
