//! The servers behind the recordings' symbolic addresses.

use crate::servers::{Probe, dead_address};
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

/// `$A`, `$B`, `$C`, `$DEAD`, `$SILENT` and `$HTTP1` and, on demand, `$LATE` and `$DOOMED`.
pub struct Cast {
    symbols: Vec<(&'static str, String)>,
    probes: Vec<Probe>,
    tasks: JoinSet<()>,
}

impl Cast {
    /// Starts the servers that every case can share.
    pub async fn start() -> Self {
        let launches = ["A", "B", "C"].map(|name| std::thread::spawn(move || Probe::start(name)));
        let probes = Vec::from(launches.map(|launch| launch.join().expect("the probe starts")));
        let mut symbols: Vec<_> =
            ["$A", "$B", "$C"].into_iter().zip(probes.iter().map(|p| p.address.clone())).collect();
        symbols.push(("$DEAD", dead_address()));
        let mut cast = Self { symbols, probes, tasks: JoinSet::new() };
        for (symbol, answer) in [("$SILENT", ""), ("$HTTP1", "HTTP/1.1 400 Bad Request\r\ncontent-length: 0\r\n\r\n")] {
            let address = dead_address();
            let listener = TcpListener::bind(&address).await.expect("the port is free");
            cast.symbols.push((symbol, address));
            cast.tasks.spawn(serve(listener, move |mut socket| async move {
                socket.write_all(answer.as_bytes()).await?;
                socket.read_to_end(&mut Vec::new()).await.map(drop)
            }));
        }
        cast
    }

    /// Replaces the symbols in `text`. The clocks of `$LATE` and `$DOOMED` start now.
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

    /// Python takes an unknown time to start, so what appears late is a relay to a running server.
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
