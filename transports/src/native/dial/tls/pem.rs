//! Certificates and keys as users give them.

use super::asn1::{Item, SEQUENCE};
use super::certificate::Certificate;
use super::pkcs12::{self, Contents, Locked};
use allcall_core::{Hint, Status};
use base64::{Engine, engine::general_purpose::STANDARD};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use std::fmt::{self, Display};
use std::io::Read;
use std::{fs::File, path::PathBuf};

/// Far more than any bundle of authorities has.
const MAX_FILE_SIZE: u64 = 16 << 20;
const JAVA_KEYSTORE: &[u8] = &[0xfe, 0xed, 0xfe, 0xed];

/// Certificates or a private key, in PEM, DER or PKCS #12.
#[derive(Clone)]
#[non_exhaustive]
pub enum Pem {
    /// In a file.
    File(PathBuf),
    /// In memory.
    Text(Vec<u8>),
}

/// A [`Pem`] that has been read. No error quotes its bytes, which may be a secret.
pub(super) struct Loaded<'a> {
    source: &'a Pem,
    /// What errors call it.
    role: &'a str,
    passphrase: Option<&'a [u8]>,
    bytes: Vec<u8>,
}

impl Pem {
    pub(super) fn load<'a>(&'a self, role: &'a str, passphrase: Option<&'a [u8]>) -> Result<Loaded<'a>, Status> {
        let mut loaded = Loaded { source: self, role, passphrase, bytes: Vec::new() };
        match self {
            Self::Text(given) => loaded.bytes.clone_from(given),
            Self::File(path) => {
                let read =
                    File::open(path).and_then(|file| file.take(MAX_FILE_SIZE + 1).read_to_end(&mut loaded.bytes));
                if read.map_err(|error| loaded.fault(error))? as u64 > MAX_FILE_SIZE {
                    return Err(loaded.fault("it is larger than 16 MiB"));
                }
            }
        }
        if loaded.bytes.starts_with(JAVA_KEYSTORE) {
            let remedy = "convert it with `keytool -importkeystore -deststoretype pkcs12`";
            return Err(loaded.fault(format!("it is a Java keystore (JKS); {remedy}")));
        }
        Ok(loaded)
    }
}

impl Loaded<'_> {
    /// At least one certificate.
    pub(super) fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, Status> {
        let missing = || self.fault("it must be PEM, with a whole `BEGIN CERTIFICATE` section, or DER or PKCS #12");
        let mut found = Vec::new();
        if pkcs12::is_one(&self.bytes) {
            found = self.open_pkcs12()?.certificates;
        } else if Certificate::read(&self.bytes).is_some() {
            found.push(self.bytes.clone());
        } else {
            for (label, text) in sections(&String::from_utf8_lossy(&self.bytes)) {
                if matches!(label, "CERTIFICATE" | "X509 CERTIFICATE" | "TRUSTED CERTIFICATE") {
                    let der = decode(text).ok_or_else(missing)?;
                    // In the last form, OpenSSL's own settings follow the certificate.
                    found.push(Item::first(&der).map_or(der.as_slice(), |item| item.whole).to_vec());
                }
            }
        }
        if found.is_empty() { Err(missing()) } else { Ok(found.into_iter().map(Into::into).collect()) }
    }

    pub(super) fn private_key(&self) -> Result<PrivateKeyDer<'static>, Status> {
        let missing = || self.fault("it must be PEM, with a `PRIVATE KEY` section, or DER or PKCS #12");
        let text = String::from_utf8_lossy(&self.bytes);
        let der = if pkcs12::is_one(&self.bytes) {
            let mut keys = self.open_pkcs12()?.keys;
            if keys.len() != 1 {
                return Err(self.fault(format!("it holds {} keys, and must hold one", keys.len())));
            }
            keys.remove(0)
        } else if let Some((label, text)) = sections(&text).find(|(label, _)| label.ends_with("PRIVATE KEY")) {
            if text.contains("Proc-Type:") {
                let remedy = "convert it with `openssl pkcs8 -topk8`";
                return Err(self.fault(format!("it is encrypted with a passphrase in OpenSSL's old form; {remedy}")));
            }
            if label.starts_with("OPENSSH") {
                return Err(self.fault("it is an OpenSSH key; convert it with `ssh-keygen -p -m PKCS8`"));
            }
            decode(text).ok_or_else(missing)?
        } else {
            self.bytes.clone()
        };
        // A key starts with its version, and an encrypted one with its cipher.
        let is_encrypted = Item::first(&der).and_then(Item::inner).is_some_and(|first| first.tag == SEQUENCE);
        let der = if is_encrypted && Certificate::read(&der).is_none() {
            let decrypted = pkcs12::decrypt_key(&der, self.passphrase.unwrap_or_default());
            decrypted.map_err(|locked| self.locked(locked, "a key", "openssl pkcs8 -topk8"))?
        } else {
            der
        };
        PrivateKeyDer::try_from(der).map_err(|_| missing())
    }

    pub(super) fn fault(&self, cause: impl Display) -> Status {
        Status::invalid_argument(match self.source {
            Pem::File(path) => format!("cannot use the {} {}: {cause}", self.role, path.display()),
            Pem::Text(_) => format!("cannot use the {}: {cause}", self.role),
        })
    }

    fn open_pkcs12(&self) -> Result<Contents, Status> {
        let opened = pkcs12::open(&self.bytes, self.passphrase.unwrap_or_default());
        opened.map_err(|locked| self.locked(locked, "a PKCS #12 file", "openssl pkcs12 -legacy -nodes"))
    }

    fn locked(&self, locked: Locked, kind: &str, converter: &str) -> Status {
        match locked {
            Locked::WrongPassphrase if self.passphrase.is_none() => {
                self.fault(format!("it is {kind} that is encrypted with a passphrase")).with_hint(Hint::GivePassphrase)
            }
            Locked::WrongPassphrase => self.fault("the passphrase is wrong"),
            Locked::OldCipher => self.fault(format!(
                "it is {kind} that is encrypted with a passphrase by an old cipher; convert it with `{converter}`"
            )),
            Locked::Malformed => {
                self.fault(format!("it is {kind} that is damaged or in an unusual form; try `{converter}`"))
            }
        }
    }
}

/// The label and the text of each PEM section. The text of one that is cut short is not base64.
fn sections(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split("-----BEGIN ").skip(1).filter_map(|section| {
        let (label, rest) = section.split_once("-----")?;
        Some((label, rest.split_once("-----END ").map_or("-", |(text, _)| text)))
    })
}

fn decode(text: &str) -> Option<Vec<u8>> {
    STANDARD.decode(text.split_whitespace().collect::<String>()).ok()
}

impl fmt::Debug for Pem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => f.debug_tuple("File").field(path).finish(),
            Self::Text(_) => f.debug_tuple("Text").finish_non_exhaustive(),
        }
    }
}
