//! Checks ECDSA signatures on the curve P-521, which ring lacks and `etcd --auto-tls` uses.

use p521::ecdsa::signature::hazmat::PrehashVerifier;
use p521::ecdsa::{Signature, VerifyingKey};
use ring::digest::{self, SHA256, SHA384, SHA512};
use rustls::SignatureScheme;
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::{AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm, alg_id};
use std::sync::OnceLock;

/// In TLS 1.2 a scheme only fixes the hash, so a P-521 key may sign under any of these.
static ALGORITHMS: [P521; 3] = [
    P521 { scheme: SignatureScheme::ECDSA_NISTP256_SHA256, hash: &SHA256, id: alg_id::ECDSA_SHA256 },
    P521 { scheme: SignatureScheme::ECDSA_NISTP384_SHA384, hash: &SHA384, id: alg_id::ECDSA_SHA384 },
    P521 { scheme: SignatureScheme::ECDSA_NISTP521_SHA512, hash: &SHA512, id: alg_id::ECDSA_SHA512 },
];

pub(super) fn added_to(ring: CryptoProvider) -> CryptoProvider {
    // rustls wants these lists for good, so they are made once.
    static EXTENDED: OnceLock<WebPkiSupportedAlgorithms> = OnceLock::new();
    let extended = EXTENDED.get_or_init(|| {
        let WebPkiSupportedAlgorithms { all, mapping } = ring.signature_verification_algorithms;
        let (mut all, mut mapping) = (all.to_vec(), mapping.to_vec());
        for algorithm in &ALGORITHMS {
            all.push(algorithm);
            match mapping.iter_mut().find(|(scheme, _)| *scheme == algorithm.scheme) {
                Some((_, known)) => *known = [known, &[algorithm as _][..]].concat().leak(),
                None => mapping.push((algorithm.scheme, vec![algorithm as _].leak())),
            }
        }
        WebPkiSupportedAlgorithms { all: all.leak(), mapping: mapping.leak() }
    });
    CryptoProvider { signature_verification_algorithms: *extended, ..ring }
}

#[derive(Debug)]
struct P521 {
    scheme: SignatureScheme,
    hash: &'static digest::Algorithm,
    id: AlgorithmIdentifier,
}

impl SignatureVerificationAlgorithm for P521 {
    fn verify_signature(&self, public_key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        let key = VerifyingKey::from_sec1_bytes(public_key).map_err(|_| InvalidSignature)?;
        let signature = Signature::from_der(signature).map_err(|_| InvalidSignature)?;
        key.verify_prehash(digest::digest(self.hash, message).as_ref(), &signature).map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        alg_id::ECDSA_P521
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.id
    }
}
