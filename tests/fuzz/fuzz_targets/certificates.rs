//! Certificates and PKCS #12 files: any bytes are read or refused, and a certificate's normal form keeps its key.

#![no_main]
#![allow(dead_code, reason = "these files are private to their crate, and are included whole")]

#[path = "../../../transports/src/native/dial/tls/asn1.rs"]
mod asn1;
#[path = "../../../transports/src/native/dial/tls/certificate.rs"]
mod certificate;

use allcall_transports::{DialOptions, Dialer, Pem};
use certificate::Certificate;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Some(read) = Certificate::read(input) {
        let _ = (read.subject(), read.issuer(), read.expiry(), read.listed_hosts(), read.rsa_bits());
        if let Some((normal, signed)) = read.normalised() {
            let normal = Certificate::read(&normal).expect("the normal form is a certificate");
            assert_eq!((normal.signed, normal.public_key()), (&signed[..], read.public_key()));
        }
    }
    let mut options = DialOptions::default();
    options.identity = Some((Pem::Text(input.to_vec()), Pem::Text(input.to_vec())));
    let _ = Dialer::new(options);
});
