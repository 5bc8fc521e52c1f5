//! The servers behind the recordings' symbolic addresses.

use crate::servers::{Probe, dead_address};
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

/// The servers for `$A`, `$B`, `$C`, `$DEAD`, `$SILENT` and `$HTTP1`. `$LATE` comes up during a case, and `$DOOMED`
/// dies during one.
pub struct RecordedServers {
    symbols: Vec<(&'static str, String)>,
    probes: Vec<Probe>,
    tasks: JoinSet<()>,
}

impl RecordedServers {
    /// Starts the servers that every case can share.
    pub async fn start() -> Self {
        let launches = ["A", "B", "C"].map(|name| std::thread::spawn(move || Probe::start(name)));
        let probes = Vec::from(launches.map(|launch| launch.join().expect("the probe starts")));
        let mut symbols: Vec<_> =
            ["$A", "$B", "$C"].into_iter().zip(probes.iter().map(|p| p.address.clone())).collect();
        symbols.push(("$DEAD", dead_address()));
        let mut servers = Self { symbols, probes, tasks: JoinSet::new() };
        for (symbol, answer) in [("$SILENT", ""), ("$HTTP1", "HTTP/1.1 400 Bad Request\r\ncontent-length: 0\r\n\r\n")] {
            let address = dead_address();
            let listener = TcpListener::bind(&address).await.expect("the port is free");
            servers.symbols.push((symbol, address));
            servers.tasks.spawn(serve(listener, move |mut socket| async move {
                socket.write_all(answer.as_bytes()).await?;
                socket.read_to_end(&mut Vec::new()).await.map(drop)
            }));
        }
        servers
    }

    /// Replaces the symbols in `text` by addresses. The delays until `$LATE` comes up and `$DOOMED` dies count from
    /// now.
    pub fn resolve(&mut self, text: &str) -> String {
        let mut text = text.to_owned();
        if text.contains("$LATE") {
            text = text.replace("$LATE", &self.late());
        }
        if text.contains("$DOOMED") {
            let doomed = Probe::start("DOOMED");
            text = text.replace("$DOOMED", &doomed.address);
            self.tasks.spawn(async move {
                tokio::time::sleep(Duration::from_millis(300)).await;
                drop(doomed);
            });
        }
        self.symbols.iter().fold(text, |text, (symbol, address)| text.replace(symbol, address))
    }

    /// An address that starts listening after a delay. It relays to a running server, since Python's time to start is
    /// unpredictable.
    fn late(&mut self) -> String {
        let (probe, address) = (Probe::start("LATE"), dead_address());
        let (front, back) = (address.clone(), probe.address.clone());
        self.probes.push(probe);
        self.tasks.spawn(async move {
            tokio::time::sleep(Duration::from_millis(200)).await;
            let relay = move |mut socket: TcpStream| {
                let back = back.clone();
                async move {
                    tokio::io::copy_bidirectional(&mut socket, &mut TcpStream::connect(back).await?).await.map(drop)
                }
            };
            serve(TcpListener::bind(front).await.expect("the port is free"), relay).await;
        });
        address
    }
}

async fn serve<F>(listener: TcpListener, handle: impl Fn(TcpStream) -> F)
where
    F: Future<Output = std::io::Result<()>> + Send + 'static,
{
    let mut connections = JoinSet::new();
    while let Ok((socket, _)) = listener.accept().await {
        connections.spawn(handle(socket));
    }
}
