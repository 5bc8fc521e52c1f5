//! The scripted server, whose requests say how to answer them. They go through `--raw`.

use crate::shell::Shell;
use allcall_conformance::server::Server;
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;
use tokio::runtime::Runtime;

pub(crate) struct Scripted {
    pub(crate) server: Server,
    pub(crate) runtime: Runtime,
}

impl Scripted {
    pub(crate) fn start() -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        Self { server: runtime.block_on(Server::start()).unwrap(), runtime }
    }

    pub(crate) fn address(&self) -> String {
        self.server.address().to_string()
    }

    /// A shell in which `$A` is the server, `$CALL` calls it, and the file `in` holds `scripts`.
    pub(crate) fn shell(&self, scripts: impl IntoIterator<Item = impl AsRef<str>>) -> Shell {
        let shell =
            Shell::new().with("A", self.address()).with("CALL", format!("allcall call {} t.S/M --raw", self.address()));
        shell.write_lines("in", scripts.into_iter().map(request));
        shell
    }

    /// Of the requests that ran `track KEY`: how many started, are open, and were open at once.
    pub(crate) fn count(&self, key: &str) -> [usize; 3] {
        let rows = self.shell([format!("count {key}\nok")]).run("$CALL --requests in").exits(0).rows();
        let numbers: Vec<usize> = responses(&rows)[0].split(' ').map(|number| number.parse().unwrap()).collect();
        numbers[..3].try_into().unwrap()
    }
}

/// A script as a request.
pub(crate) fn request(script: impl AsRef<str>) -> Value {
    STANDARD.encode(script.as_ref()).into()
}

/// The text of each row's response, or `-`.
pub(crate) fn responses(rows: &[Value]) -> Vec<String> {
    let text = |base64| String::from_utf8(STANDARD.decode(base64).unwrap()).unwrap();
    rows.iter().map(|row| row["response"].as_str().map_or_else(|| "-".to_owned(), text)).collect()
}

/// A script that fails with `code`.
pub(crate) fn failure(code: u8) -> String {
    format!("header grpc-status: {code}")
}
