//! Opens what a passphrase protects: a PKCS #8 key (RFC 5958), or a PKCS #12 file (RFC 7292).
//!
//! Only PBES2 is read, which OpenSSL 3 and Java 11 write by default. A file's MAC is not checked: the file is the
//! user's own, and a wrong passphrase shows when the text does not decrypt.

use super::asn1::{Item, SEQUENCE};
use pkcs8::der::Decode;
use pkcs8::pkcs5::EncryptionScheme;

// Object identifiers, as they are encoded.
const DATA: &[u8] = &[6, 9, 0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 1, 7, 1];
const BAG: &[u8] = &[6, 11, 0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 1, 12, 10, 1];
// What follows `BAG` for each kind.
const KEY: u8 = 1;
const ENCRYPTED_KEY: u8 = 2;
const CERTIFICATE: u8 = 3;

/// The most memory and work that scrypt's parameters may ask for, in blocks of 128 bytes.
const MOST_SCRYPT_BLOCKS: u64 = 8 << 20;

/// Why something could not be opened.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Locked {
    WrongPassphrase,
    OldCipher,
    Malformed,
}

/// The certificates and keys of a file, in DER.
#[derive(Default)]
pub(super) struct Contents {
    pub(super) certificates: Vec<Vec<u8>>,
    pub(super) keys: Vec<Vec<u8>>,
}

/// Whether `bytes` start as a PKCS #12 file does: with its version, 3.
pub(super) fn is_one(bytes: &[u8]) -> bool {
    let [SEQUENCE, length, rest @ ..] = bytes else { return false };
    let length_size = length.checked_sub(0x80).map_or(0, usize::from);
    rest.get(length_size..).is_some_and(|content| content.starts_with(&[2, 1, 3]))
}

pub(super) fn open(file: &[u8], passphrase: &[u8]) -> Result<Contents, Locked> {
    let parts = || Item::first(file)?.children()?.get(1)?.children()?.get(1)?.inner()?.inner()?.children();
    let mut contents = Contents::default();
    for part in parts().ok_or(Locked::Malformed)? {
        let wrapped = || part.children()?.get(1)?.inner();
        let wrapped = wrapped().ok_or(Locked::Malformed)?;
        if part.content.starts_with(DATA) {
            contents.add_bags(wrapped.content, passphrase)?;
        } else {
            let encrypted = || wrapped.children()?.get(1)?.children();
            let Some(&[_, scheme, text]) = encrypted().as_deref() else { return Err(Locked::Malformed) };
            contents.add_bags(&decrypt(scheme, text, passphrase)?, passphrase)?;
        }
    }
    Ok(contents)
}

impl Contents {
    fn add_bags(&mut self, bags: &[u8], passphrase: &[u8]) -> Result<(), Locked> {
        for bag in Item::first(bags).and_then(Item::children).ok_or(Locked::Malformed)? {
            let value = || bag.children()?.get(1)?.inner();
            let value = value().ok_or(Locked::Malformed)?;
            match bag.content.strip_prefix(BAG).and_then(<[u8]>::first) {
                Some(&KEY) => self.keys.push(value.whole.to_vec()),
                Some(&ENCRYPTED_KEY) => self.keys.push(decrypt_key(value.whole, passphrase)?),
                Some(&CERTIFICATE) => {
                    let certificate = || value.children()?.get(1)?.inner();
                    self.certificates.push(certificate().ok_or(Locked::Malformed)?.content.to_vec());
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// Decrypts an `EncryptedPrivateKeyInfo`.
pub(super) fn decrypt_key(der: &[u8], passphrase: &[u8]) -> Result<Vec<u8>, Locked> {
    match Item::first(der).and_then(Item::children).as_deref() {
        Some(&[scheme, text]) => decrypt(scheme, text, passphrase),
        _ => Err(Locked::Malformed),
    }
}

fn decrypt(scheme: Item<'_>, text: Item<'_>, passphrase: &[u8]) -> Result<Vec<u8>, Locked> {
    let scheme = EncryptionScheme::from_der(scheme.whole).map_err(|_| Locked::OldCipher)?;
    if let Some(scrypt) = scheme.pbes2().ok_or(Locked::OldCipher)?.kdf.scrypt() {
        let width = u64::from(scrypt.block_size) * u64::from(scrypt.parallelization);
        if width.saturating_mul(scrypt.cost_parameter) > MOST_SCRYPT_BLOCKS {
            return Err(Locked::Malformed);
        }
    }
    let plain = scheme.decrypt(passphrase, text.content).map_err(|_| Locked::WrongPassphrase)?;
    // One wrong passphrase in 256 gives valid padding.
    let is_whole = Item::first(&plain).is_some_and(|item| item.tag == SEQUENCE && item.whole.len() == plain.len());
    if is_whole { Ok(plain) } else { Err(Locked::WrongPassphrase) }
}
