//! Certificates that `psql` accepts and the web's rules, which rustls follows, do not. The recipes in
//! PostgreSQL's own manual make all three kinds: of version 1, marked as an authority, and with the
//! host only in the common name.

use std::net::IpAddr;

use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use rustls::{CertificateError, DigitallySignedStruct, Error};
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::oid::db::{rfc4519::COMMON_NAME, rfc5280::ID_KP_SERVER_AUTH};
use x509_cert::der::{Decode, Encode, EncodeValue};
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{
    BasicConstraints, ExtendedKeyUsage, KeyUsage, NameConstraints, SubjectAltName,
};
use x509_cert::spki::AlgorithmIdentifierOwned;
use x509_cert::{Certificate, Version};

const MOST_INTERMEDIATES: u8 = 6;

type Algorithms<'a> = &'a [&'static dyn SignatureVerificationAlgorithm];

#[derive(Debug, PartialEq)]
pub(in crate::postgres) struct Homemade(Certificate);

fn malformed<T>(_: T) -> CertificateError {
    CertificateError::BadEncoding
}

impl Homemade {
    pub fn parse(der: &CertificateDer<'_>) -> Result<Self, CertificateError> {
        Certificate::from_der(der).map(Self).map_err(malformed)
    }

    /// It must be one of the roots, or lead to one through the intermediates that the server `sent`.
    pub fn verify(
        &self,
        sent: &[Self],
        roots: &[Self],
        name: Option<&ServerName<'_>>,
        now: UnixTime,
        algorithms: Algorithms<'_>,
    ) -> Result<(), CertificateError> {
        self.check_usable(now)?;
        let (mut current, mut intermediates) = (self, 0);
        while !roots.contains(current) {
            // A file may hold a root that has expired beside its successor.
            current = roots
                .iter()
                .chain(sent)
                .filter(|it| it.check_usable(now).is_ok())
                .filter(|it| it.may_issue(intermediates, roots.contains(it)))
                .find(|it| it.has_issued(current, algorithms))
                .ok_or(CertificateError::UnknownIssuer)?;
            intermediates += 1;
        }
        match name {
            Some(name) if !self.is_for(name)? => Err(CertificateError::NotValidForName),
            _ => Ok(()),
        }
    }

    pub fn verify_tls12_signature(
        &self,
        message: &[u8],
        signed: &DigitallySignedStruct,
        algorithms: &WebPkiSupportedAlgorithms,
    ) -> Result<HandshakeSignatureValid, Error> {
        let mut of_its_scheme = algorithms
            .mapping
            .iter()
            .filter(|(scheme, _)| *scheme == signed.scheme)
            .flat_map(|(_, algorithms)| algorithms.iter());
        match of_its_scheme.any(|it| self.has_signed(*it, message, signed.signature())) {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(CertificateError::BadSignature.into()),
        }
    }

    pub fn verify_tls13_signature(
        &self,
        message: &[u8],
        signed: &DigitallySignedStruct,
        algorithms: &WebPkiSupportedAlgorithms,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = self.0.tbs_certificate.subject_public_key_info.to_der();
        let key = key.map_err(malformed)?;
        verify_tls13_signature_with_raw_key(message, &key.into(), signed, algorithms)
    }

    /// In its time, meant for servers, and with no restriction that is not tested here.
    fn check_usable(&self, now: UnixTime) -> Result<(), CertificateError> {
        let validity = &self.0.tbs_certificate.validity;
        if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
            return Err(CertificateError::NotValidYet);
        }
        if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
            return Err(CertificateError::Expired);
        }
        let purposes = self.extension::<ExtendedKeyUsage>()?;
        if purposes.is_some_and(|it| !it.0.contains(&ID_KP_SERVER_AUTH)) {
            return Err(CertificateError::InvalidPurpose);
        }
        let tested = [
            BasicConstraints::OID,
            KeyUsage::OID,
            ExtendedKeyUsage::OID,
            SubjectAltName::OID,
        ];
        let is_untested = |it: &Extension| {
            it.extn_id == NameConstraints::OID || (it.critical && !tested.contains(&it.extn_id))
        };
        let mut extensions = self.0.tbs_certificate.extensions.iter().flatten();
        match extensions.any(is_untested) {
            true => Err(CertificateError::UnhandledCriticalExtension),
            false => Ok(()),
        }
    }

    /// Whether it is an authority that may have so many intermediates under it.
    fn may_issue(&self, intermediates: u8, is_a_root: bool) -> bool {
        let (Ok(constraints), Ok(usage)) = (
            self.extension::<BasicConstraints>(),
            self.extension::<KeyUsage>(),
        ) else {
            return false;
        };
        let body = &self.0.tbs_certificate;
        let is_an_authority = match constraints {
            Some(it) => it.ca && intermediates <= it.path_len_constraint.unwrap_or(u8::MAX),
            // Version 1 cannot say so.
            None => is_a_root && body.version == Version::V1 && body.subject == body.issuer,
        };
        is_an_authority
            && intermediates <= MOST_INTERMEDIATES
            && usage.is_none_or(|it| it.key_cert_sign())
    }

    fn has_issued(&self, Self(other): &Self, algorithms: Algorithms<'_>) -> bool {
        let body = &other.tbs_certificate;
        let (Ok(message), Some(signature)) = (body.to_der(), other.signature.as_bytes()) else {
            return false;
        };
        body.issuer == self.0.tbs_certificate.subject
            && algorithms
                .iter()
                .filter(|it| is_algorithm(&body.signature, &it.signature_alg_id()))
                .any(|it| self.has_signed(*it, &message, signature))
    }

    fn has_signed(
        &self,
        algorithm: &dyn SignatureVerificationAlgorithm,
        message: &[u8],
        signature: &[u8],
    ) -> bool {
        let key = &self.0.tbs_certificate.subject_public_key_info;
        is_algorithm(&key.algorithm, &algorithm.public_key_alg_id())
            && algorithm
                .verify_signature(key.subject_public_key.raw_bytes(), message, signature)
                .is_ok()
    }

    /// As for `psql`, the common name counts unless an alternative name is of the host's kind.
    fn is_for(&self, name: &ServerName<'_>) -> Result<bool, CertificateError> {
        let host = name.to_str();
        let address = host.parse().ok().map(|it| match it {
            IpAddr::V4(it) => it.octets().to_vec(),
            IpAddr::V6(it) => it.octets().to_vec(),
        });
        let mut has_its_kind = false;
        for alternative in self.extension::<SubjectAltName>()?.unwrap_or_default().0 {
            let (is_its_kind, is_the_host) = match alternative {
                GeneralName::DnsName(it) => (address.is_none(), covers(it.as_bytes(), &host)),
                GeneralName::IpAddress(it) => {
                    (address.is_some(), address.as_deref() == Some(it.as_bytes()))
                }
                _ => continue,
            };
            if is_the_host {
                return Ok(true);
            }
            has_its_kind |= is_its_kind;
        }
        let subject = self.0.tbs_certificate.subject.0.iter();
        let common_name = subject
            .flat_map(|it| it.0.iter())
            .find(|it| it.oid == COMMON_NAME);
        Ok(!has_its_kind && common_name.is_some_and(|it| covers(it.value.value(), &host)))
    }

    fn extension<'a, T: Decode<'a> + AssociatedOid>(
        &'a self,
    ) -> Result<Option<T>, CertificateError> {
        let found = self.0.tbs_certificate.get().map_err(malformed)?;
        Ok(found.map(|(_is_critical, extension)| extension))
    }
}

fn is_algorithm(identifier: &AlgorithmIdentifierOwned, encoded: &[u8]) -> bool {
    let mut bytes = Vec::new();
    identifier.encode_value(&mut bytes).is_ok() && bytes == encoded
}

/// A leading `*` stands for one label.
fn covers(pattern: &[u8], host: &str) -> bool {
    match (pattern.strip_prefix(b"*."), host.split_once('.')) {
        (Some(domain), Some((_, rest))) => domain.eq_ignore_ascii_case(rest.as_bytes()),
        _ => pattern.eq_ignore_ascii_case(host.as_bytes()),
    }
}
