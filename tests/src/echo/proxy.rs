//! Listeners that put faults before a server: a slow link, a proxy that retires connections, or a peer that is not
//! gRPC.

use super::Echo;
use super::background::{Background, adopt};
use allcall::Address;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{io, time::Duration};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

const PREFACE_SIZE: usize = 24;
const FRAME_HEADER_SIZE: usize = 9;

/// A listener that counts its connections.
pub struct Proxy {
    /// Where it listens.
    pub address: Address,
    connections: Arc<AtomicUsize>,
    _background: Background,
}

impl Proxy {
    /// Accepts connections and never writes.
    pub fn silent() -> Self {
        Self::saying(b"")
    }

    /// Writes `greeting` to each connection, and nothing more.
    pub fn saying(greeting: &'static [u8]) -> Self {
        Self::start(move |mut client| async move {
            client.write_all(greeting).await?;
            tokio::io::copy(&mut client, &mut tokio::io::sink()).await.map(drop)
        })
    }

    /// Closes each connection at once.
    pub fn hanging_up() -> Self {
        Self::start(|_| async { Ok(()) })
    }

    /// A link of unlimited bandwidth, on which a round trip takes `round_trip`.
    pub fn delayed(server: &Echo, round_trip: Duration) -> Self {
        let port = server.port();
        Self::start(move |client| async move {
            let ((from_client, to_client), (from_server, to_server)) = (client.into_split(), connect(port).await?);
            let delay = round_trip / 2;
            tokio::try_join!(carry(from_client, to_server, delay), carry(from_server, to_client, delay)).map(drop)
        })
    }

    /// Forwards `calls` calls on each connection and then sends one GOAWAY, as nginx does. Later calls on that
    /// connection are dropped.
    pub fn retiring(server: &Echo, calls: u32) -> Self {
        let (port, last_id) = (server.port(), 2 * calls - 1);
        Self::start(move |client| async move {
            let ((from_client, mut to_client), (from_server, mut to_server)) =
                (client.into_split(), connect(port).await?);
            let (mut from_client, mut from_server) = (BufReader::new(from_client), BufReader::new(from_server));
            let (outbox, mut outgoing) = mpsc::unbounded_channel::<Vec<u8>>();
            let upstream = async {
                let mut preface = [0; PREFACE_SIZE];
                from_client.read_exact(&mut preface).await?;
                to_server.write_all(&preface).await?;
                let mut go_away = Some([&[0, 0, 8, 7, 0, 0, 0, 0, 0], &last_id.to_be_bytes()[..], &[0; 4]].concat());
                loop {
                    match read_frame(&mut from_client).await? {
                        (id, frame) if id <= last_id => to_server.write_all(&frame).await?,
                        _ => drop(go_away.take().map(|frame| outbox.send(frame))),
                    }
                }
            };
            let downstream = async {
                loop {
                    let _ = outbox.send(read_frame(&mut from_server).await?.1);
                }
            };
            let writing = async {
                let mut frames = Vec::new();
                while outgoing.recv_many(&mut frames, usize::MAX).await > 0 {
                    to_client.write_all(&std::mem::take(&mut frames).concat()).await?;
                }
                Ok(())
            };
            tokio::select! { ended = upstream => ended, ended = downstream => ended, ended = writing => ended }
        })
    }

    /// Gives each connection to the next of `servers`, as a TCP balancer does.
    pub fn balancing(servers: &[Echo]) -> Self {
        let (ports, turns): (Vec<_>, _) = (servers.iter().map(Echo::port).collect(), AtomicUsize::new(0));
        Self::start(move |client| {
            relay(client, ports[turns.fetch_add(1, Ordering::SeqCst) % ports.len()], [u64::MAX; 2])
        })
    }

    /// Lets its first connection through, and closes every other.
    pub fn admitting_one(server: &Echo) -> Self {
        let (port, turns) = (server.port(), AtomicUsize::new(0));
        Self::start(move |client| {
            relay(client, port, [if turns.fetch_add(1, Ordering::SeqCst) == 0 { u64::MAX } else { 0 }; 2])
        })
    }

    /// Cuts each connection one byte later than the last, counting towards the server or from it.
    pub fn cutting(server: &Echo, is_upstream: bool) -> Self {
        let (port, turns) = (server.port(), AtomicUsize::new(0));
        Self::start(move |client| {
            let size = turns.fetch_add(1, Ordering::SeqCst) as u64;
            relay(client, port, if is_upstream { [size, u64::MAX] } else { [u64::MAX, size] })
        })
    }

    /// How many connections it has accepted.
    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::SeqCst)
    }

    fn start<Talk>(converse: impl Fn(TcpStream) -> Talk + Send + 'static) -> Self
    where
        Talk: Future<Output = io::Result<()>> + Send + 'static,
    {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").expect("a free port");
        let address = listener.local_addr().expect("it is bound").into();
        let connections = Arc::<AtomicUsize>::default();
        let count = connections.clone();
        let background = Background::start(async move {
            let listener = adopt(listener);
            while let Ok((client, _)) = listener.accept().await {
                count.fetch_add(1, Ordering::SeqCst);
                let _ = client.set_nodelay(true);
                tokio::spawn(converse(client));
            }
        });
        Self { address, connections, _background: background }
    }
}

async fn connect(port: u16) -> io::Result<(OwnedReadHalf, OwnedWriteHalf)> {
    let server = TcpStream::connect(("127.0.0.1", port)).await?;
    server.set_nodelay(true)?;
    Ok(server.into_split())
}

/// Passes bytes on, until either side closes or has sent as many as its limit.
async fn relay(client: TcpStream, port: u16, [up, down]: [u64; 2]) -> io::Result<()> {
    let ((from_client, mut to_client), (from_server, mut to_server)) = (client.into_split(), connect(port).await?);
    let (mut from_client, mut from_server) = (from_client.take(up), from_server.take(down));
    tokio::select! {
        ended = tokio::io::copy(&mut from_client, &mut to_server) => ended.map(drop),
        ended = tokio::io::copy(&mut from_server, &mut to_client) => ended.map(drop),
    }
}

async fn carry(mut from: OwnedReadHalf, mut to: OwnedWriteHalf, delay: Duration) -> io::Result<()> {
    let (link, mut arrivals) = mpsc::unbounded_channel();
    let reading = async move {
        let mut buffer = vec![0; 256 << 10];
        while let count @ 1.. = from.read(&mut buffer).await? {
            let _ = link.send((Instant::now() + delay, buffer[..count].to_vec()));
        }
        Ok(())
    };
    let writing = async {
        while let Some((due, bytes)) = arrivals.recv().await {
            if due > Instant::now() {
                sleep_until(due).await;
            }
            to.write_all(&bytes).await?;
        }
        to.shutdown().await
    };
    tokio::try_join!(reading, writing).map(drop)
}

/// One HTTP/2 frame, and its stream's id.
async fn read_frame(from: &mut (impl AsyncRead + Unpin)) -> io::Result<(u32, Vec<u8>)> {
    let mut header = [0; FRAME_HEADER_SIZE];
    from.read_exact(&mut header).await?;
    let [high, middle, low, _, _, id @ ..] = header;
    let mut frame = header.to_vec();
    frame.resize(FRAME_HEADER_SIZE + u32::from_be_bytes([0, high, middle, low]) as usize, 0);
    from.read_exact(&mut frame[FRAME_HEADER_SIZE..]).await?;
    Ok((u32::from_be_bytes(id), frame))
}
