//! Short-lived certificates, made by openssl.

use super::tool;
use std::path::PathBuf;
use tempfile::TempDir;

/// A folder with `ca.pem` and, signed by it, `server.pem` and `client.pem`, each with its `.key`.
///
/// Both name `127.0.0.1`, `::1`, `localhost` and `server.test`.
pub struct Certificates(TempDir);

impl Certificates {
    /// Makes a new authority and its certificates.
    pub fn generate() -> Self {
        const REQUEST: &str = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
        const SIGNED: &str = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE \
            -addext subjectAltName=IP:127.0.0.1,IP:::1,DNS:localhost,DNS:server.test \
            -addext extendedKeyUsage=serverAuth,clientAuth";
        let folder = TempDir::new().expect("a folder for certificates");
        for (name, extra) in [("ca", ""), ("server", SIGNED), ("client", SIGNED)] {
            let arguments = format!("{REQUEST} -subj /CN={name} -keyout {name}.key -out {name}.pem {extra}");
            let made = tool("servers", "openssl").args(arguments.split_whitespace()).current_dir(&folder).output();
            let made = made.expect("openssl runs");
            assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
        }
        Self(folder)
    }

    /// The path of one of the files.
    pub fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }
}
