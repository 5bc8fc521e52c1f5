//! A server that answers each request by the script in that request.
//!
//! One port speaks HTTP/2 and HTTP/1.1, gRPC, gRPC-Web and Connect, and allows every origin. A script is
//! UTF-8 text with one step a line. The headers go out with the first step that needs them; a
//! script of headers alone is a trailers-only reply.
//!
//! | Step | Effect |
//! |---|---|
//! | `http 503` | The HTTP status, in place of 200 |
//! | `header NAME: VALUE` | A header. It replaces the usual `content-type`, or with no value removes it |
//! | `hide` | Leaves out `Access-Control-Expose-Headers` |
//! | `flush` | Sends the headers now |
//! | `message TEXT` | A message |
//! | `fill N`, `gzip N` | A message of N times `x`, plain or compressed |
//! | `flood COUNT N` | COUNT messages of N bytes |
//! | `echo` | The request as a message, decompressed |
//! | `require NAME: VALUE` | UNAUTHENTICATED in place of the later steps, unless the request has this header |
//! | `echo-headers` | A message with the request's path and headers, as lines |
//! | `raw TEXT` | Bytes without framing. Here and in `trailer-frame`, `\r`, `\n` and `\xHH` are escapes |
//! | `trailers NAME: VALUE \| …`, `ok` | HTTP trailers, or for gRPC-Web a trailer frame. `ok` also ends a Connect reply |
//! | `end-frame JSON` | The last frame of a Connect stream |
//! | `trailer-frame TEXT` | A trailer frame with exactly this payload |
//! | `drip`, `base64` | From here on, sends one byte at a time, or each piece as base64 |
//! | `sleep MS`, `hang` | Waits that long, or until the client leaves |
//! | `reset CODE`, `cut`, `goaway` | Resets the HTTP/2 stream, closes the connection, or retires it |
//! | `track KEY` | Counts this request under KEY |
//! | `count KEY` | A message with four numbers: requests started, still open, most open at once, and chunks sent |
//! | `first N STEP`, `later N STEP` | STEP only for the first N requests under this one's KEY, or only after them |
//! | `# TEXT` | Nothing |

mod http1;
mod http2;
mod script;
mod tally;

use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{io, path::Path};
use tally::Tallies;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader};
use tokio::net::TcpListener;
use tokio::task::{JoinHandle, JoinSet};
use tokio_rustls::TlsAcceptor;

/// A running server on a loopback port. Dropping it closes its connections.
pub struct Server {
    address: SocketAddr,
    connections: Arc<AtomicUsize>,
    task: JoinHandle<()>,
}

impl Server {
    /// Starts a plaintext server on the current runtime.
    pub async fn start() -> io::Result<Self> {
        Self::listen(0, None).await
    }

    /// Starts a plaintext server on a given port.
    pub async fn start_on(port: u16) -> io::Result<Self> {
        Self::listen(port, None).await
    }

    /// Starts a server with TLS from PEM files, which offers these protocols by ALPN.
    pub async fn start_tls(certificate: &Path, key: &Path, protocols: &[&str]) -> io::Result<Self> {
        let chain = vec![CertificateDer::from_pem_file(certificate).map_err(io::Error::other)?];
        let key = PrivateKeyDer::from_pem_file(key).map_err(io::Error::other)?;
        let mut config =
            rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
                .with_safe_default_protocol_versions()
                .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
                .map_err(io::Error::other)?;
        config.alpn_protocols = protocols.iter().map(|name| name.as_bytes().to_vec()).collect();
        Self::listen(0, Some(Arc::new(config).into())).await
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// How many connections it has accepted.
    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::SeqCst)
    }

    async fn listen(port: u16, tls: Option<TlsAcceptor>) -> io::Result<Self> {
        let listener = TcpListener::bind(("127.0.0.1", port)).await?;
        let address = listener.local_addr()?;
        let connections = Arc::<AtomicUsize>::default();
        let accepted = connections.clone();
        let task = tokio::spawn(async move {
            let (tallies, mut open) = (Tallies::default(), JoinSet::new());
            while let Ok((socket, _)) = listener.accept().await {
                accepted.fetch_add(1, Ordering::SeqCst);
                while open.try_join_next().is_some() {}
                let (tls, tallies) = (tls.clone(), tallies.clone());
                open.spawn(async move {
                    socket.set_nodelay(true)?;
                    match tls {
                        Some(tls) => serve_with(tls.accept(socket).await?, tallies).await,
                        None => serve_with(socket, tallies).await,
                    }
                });
            }
        });
        Ok(Self { address, connections, task })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Serves one connection that was accepted elsewhere, such as on a unix socket.
pub async fn serve(socket: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
    serve_with(socket, Tallies::default()).await
}

async fn serve_with(socket: impl AsyncRead + AsyncWrite + Unpin, tallies: Tallies) -> io::Result<()> {
    let mut socket = BufReader::new(socket);
    match socket.fill_buf().await? {
        [b'P', b'R', b'I', ..] => http2::serve(socket, tallies).await.map_err(io::Error::other),
        [b'A'..=b'Z', ..] => http1::serve(socket, tallies).await,
        _ => Ok(()),
    }
}
