//! How far the server's certificate is checked.

mod homemade;

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;

use homemade::Homemade;

#[derive(Debug)]
pub(super) enum Trust {
    /// The connection is encrypted, and the server is not identified.
    Anyone,
    Roots {
        roots: RootCertStore,
        /// The same, if they are from the user's own file. Only these vouch for a [`Homemade`] one.
        own: Vec<Homemade>,
        checks_name: bool,
    },
}

impl Trust {
    pub fn system() -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        Self::Roots {
            roots,
            own: Vec::new(),
            checks_name: true,
        }
    }

    pub fn file(path: &str, checks_name: bool) -> Result<Self, String> {
        let certificates: Vec<_> = CertificateDer::pem_file_iter(path)
            .map_err(|error| format!("names an sslrootcert that cannot be read: {error}"))?
            .map_while(Result::ok)
            .collect();
        let own = certificates.iter().flat_map(Homemade::parse).collect();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates);
        if roots.is_empty() {
            return Err("names an sslrootcert that holds no certificate in PEM form".into());
        }
        Ok(Self::Roots {
            roots,
            own,
            checks_name,
        })
    }
}

pub(super) fn connector(trust: Trust) -> Result<MakeRustlsConnect, Error> {
    #[expect(
        deprecated,
        reason = "it is the provider that the HTTP client is built with"
    )]
    let provider = rustls::crypto::ring::default_provider();
    let verifier = Verifier {
        trust,
        algorithms: provider.signature_verification_algorithms,
    };
    let mut config = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    // `sslnegotiation=direct` needs it.
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok(MakeRustlsConnect::new(config))
}

#[derive(Debug)]
struct Verifier {
    trust: Trust,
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
    ) -> Result<ServerCertVerified, Error> {
        let Trust::Roots {
            roots,
            own,
            checks_name,
        } = &self.trust
        else {
            return Ok(ServerCertVerified::assertion());
        };
        let (name, algorithms) = (checks_name.then_some(name), self.algorithms.all);
        let as_on_the_web = ParsedCertificate::try_from(certificate).and_then(|it| {
            verify_server_cert_signed_by_trust_anchor(&it, roots, intermediates, now, algorithms)?;
            name.map_or(Ok(()), |name| verify_server_name(&it, name))
        });
        match as_on_the_web {
            Err(_) if !own.is_empty() => {
                let sent: Vec<_> = intermediates.iter().flat_map(Homemade::parse).collect();
                Homemade::parse(certificate)?.verify(&sent, own, name, now, algorithms)?;
            }
            outcome => outcome?,
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if ParsedCertificate::try_from(certificate).is_ok() {
            return verify_tls12_signature(message, certificate, signature, &self.algorithms);
        }
        Homemade::parse(certificate)?.verify_tls12_signature(message, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if ParsedCertificate::try_from(certificate).is_ok() {
            return verify_tls13_signature(message, certificate, signature, &self.algorithms);
        }
        Homemade::parse(certificate)?.verify_tls13_signature(message, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
