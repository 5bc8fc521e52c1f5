//! Runs the scripted server until standard input closes.
//!
//! `scripted-server` prints the URL of a plaintext server. `scripted-server CERTIFICATE KEY` prints
//! two more on the same line: one with TLS and HTTP/1.1, and one with TLS and HTTP/2.

#[cfg(not(target_arch = "wasm32"))]
#[tokio::main(flavor = "current_thread")]
async fn main() -> std::io::Result<()> {
    use allcall_conformance::server::Server;
    use std::{io, path::PathBuf};

    let mut servers = vec![("http", Server::start().await?)];
    if let [certificate, key] = &std::env::args_os().skip(1).map(PathBuf::from).collect::<Vec<_>>()[..] {
        for protocol in ["http/1.1", "h2"] {
            servers.push(("https", Server::start_tls(certificate, key, &[protocol]).await?));
        }
    }
    let urls: Vec<_> = servers.iter().map(|(scheme, server)| format!("{scheme}://{}", server.address())).collect();
    println!("{}", urls.join(" "));
    tokio::task::spawn_blocking(|| io::copy(&mut io::stdin(), &mut io::sink())).await?.map(drop)
}

#[cfg(target_arch = "wasm32")]
fn main() {}
