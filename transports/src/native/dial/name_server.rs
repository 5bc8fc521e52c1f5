//! Asks the DNS server that an address names, as in `dns://10.0.0.2:8600/api.service.consul:9000`.

use futures_util::future::join;
use simple_dns::rdata::RData;
use simple_dns::{CLASS, Name, Packet, PacketFlag, Question, RCODE, TYPE};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::{io, time::Duration};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UdpSocket};

/// The wait for an answer, after which the question is sent again.
const PATIENCE: Duration = Duration::from_secs(1);
const TRIES: usize = 4;

/// The IPv4 and IPv6 addresses of `host`.
pub(super) async fn resolve(server: SocketAddr, host: &str) -> io::Result<Vec<IpAddr>> {
    match join(ask(server, host, TYPE::A), ask(server, host, TYPE::AAAA)).await {
        (Err(error), Err(_)) => Err(io::Error::new(error.kind(), format!("the DNS server {server}: {error}"))),
        (v4, v6) => Ok(v4.into_iter().chain(v6).flatten().collect()),
    }
}

async fn ask(server: SocketAddr, host: &str, kind: TYPE) -> io::Result<Vec<IpAddr>> {
    let mut query = Packet::new_query(fastrand::u16(..));
    query.set_flags(PacketFlag::RECURSION_DESIRED);
    let name = Name::new(host).map_err(io::Error::other)?;
    query.questions.push(Question::new(name, kind.into(), CLASS::IN.into(), false));
    let query = query.build_bytes_vec().map_err(io::Error::other)?;

    let mut answer = over_udp(server, &query).await?;
    // RFC 1035, 4.1.1: this bit says that the answer was cut short.
    if answer.get(2).is_some_and(|flags| flags & 2 != 0) {
        answer = over_tcp(server, &query).await?;
    }
    let answer = Packet::parse(&answer).map_err(io::Error::other)?;
    match answer.rcode() {
        RCODE::NoError => {}
        RCODE::NameError => return Err(io::Error::other("no such name")),
        _ => return Err(io::Error::other("it cannot or will not answer")),
    }
    let ips = answer.answers.iter().filter_map(|record| match &record.rdata {
        RData::A(ip) => Some(IpAddr::V4(ip.address.into())),
        RData::AAAA(ip) => Some(IpAddr::V6(ip.address.into())),
        _ => None,
    });
    Ok(ips.collect())
}

async fn over_udp(server: SocketAddr, query: &[u8]) -> io::Result<Vec<u8>> {
    let any: IpAddr = if server.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((any, 0)).await?;
    socket.connect(server).await?;
    let mut answer = vec![0; 4096];
    for _ in 0..TRIES {
        socket.send(query).await?;
        if let Ok(size) = tokio::time::timeout(PATIENCE, socket.recv(&mut answer)).await {
            let answer = &answer[..size?];
            // An answer starts with the number of its question.
            if answer.starts_with(&query[..2]) {
                return Ok(answer.to_vec());
            }
        }
    }
    Err(io::Error::new(io::ErrorKind::TimedOut, "it does not answer"))
}

async fn over_tcp(server: SocketAddr, query: &[u8]) -> io::Result<Vec<u8>> {
    let mut socket = TcpStream::connect(server).await?;
    socket.write_all(&[&(query.len() as u16).to_be_bytes(), query].concat()).await?;
    let mut answer = vec![0; socket.read_u16().await?.into()];
    socket.read_exact(&mut answer).await?;
    Ok(answer)
}
