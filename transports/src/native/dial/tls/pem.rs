//! Certificates and keys as users give them.

use allcall_core::Status;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use std::fmt::{self, Display};
use std::io::Read;
use std::{fs::File, path::PathBuf};

/// Far more than any bundle of authorities has.
const MAX_FILE_SIZE: u64 = 16 << 20;

/// Certificates or a private key, in PEM.
#[derive(Clone)]
#[non_exhaustive]
pub enum Pem {
    /// In a file.
    File(PathBuf),
    /// In memory.
    Text(Vec<u8>),
}

impl Pem {
    /// At least one certificate. `role` names it in errors.
    pub(super) fn certificates(&self, role: &str) -> Result<Vec<CertificateDer<'static>>, Status> {
        let certificates: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&self.read(role)?).collect();
        let certificates = certificates.ok().filter(|certificates| !certificates.is_empty());
        certificates.ok_or_else(|| self.fault(role, "it must be PEM, with a whole `BEGIN CERTIFICATE` section"))
    }

    pub(super) fn private_key(&self) -> Result<PrivateKeyDer<'static>, Status> {
        // The parser's own errors quote the text, which is a secret.
        PrivateKeyDer::from_pem_slice(&self.read("client key")?)
            .map_err(|_| self.fault("client key", "it must be PEM, with a `PRIVATE KEY` section that is not encrypted"))
    }

    pub(super) fn fault(&self, role: &str, cause: impl Display) -> Status {
        Status::invalid_argument(match self {
            Self::File(path) => format!("cannot use the {role} {}: {cause}", path.display()),
            Self::Text(_) => format!("cannot use the {role}: {cause}"),
        })
    }

    fn read(&self, role: &str) -> Result<Vec<u8>, Status> {
        let mut text = Vec::new();
        match self {
            Self::Text(given) => text.clone_from(given),
            Self::File(path) => {
                let read = File::open(path).and_then(|file| file.take(MAX_FILE_SIZE + 1).read_to_end(&mut text));
                if read.map_err(|error| self.fault(role, error))? as u64 > MAX_FILE_SIZE {
                    return Err(self.fault(role, "it is larger than 16 MiB"));
                }
            }
        }
        Ok(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text).to_vec())
    }
}

impl fmt::Debug for Pem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => f.debug_tuple("File").field(path).finish(),
            Self::Text(_) => f.debug_tuple("Text").finish_non_exhaustive(),
        }
    }
}
