//! The demo fleet: five servers on loopback, of which one is slow and one is down.

use super::http;
use super::services::Store;
use crate::exit::cannot;
use crate::schema::compile_source;
use allcall::Status;
use allcall::schema::Schema;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tokio::net::TcpSocket;

pub(super) const SLOW_DELAY: Duration = Duration::from_millis(400);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Health {
    Healthy,
    Slow,
    Down,
}

pub(super) struct Member {
    pub(super) name: &'static str,
    pub(super) version: &'static str,
    pub(super) zone: &'static str,
    pub(super) health: Health,
    pub(super) address: SocketAddr,
}

pub(crate) struct Fleet {
    pub(super) members: Vec<Member>,
    pub(super) schema: Schema,
    pub(super) store: Mutex<Store>,
    pub(super) started: Instant,
    /// The port of the member that is down: bound, so that nothing else takes it, but not listening.
    _reserved: Vec<TcpSocket>,
}

impl Fleet {
    /// Serves on loopback, for as long as the runtime lives. A `first_port` of 0 takes any free ports.
    pub(crate) fn start(first_port: u16) -> Result<Arc<Self>, Status> {
        let descriptions = [
            ("ada", "2.4.1", "east", Health::Healthy),
            ("bob", "2.4.1", "east", Health::Healthy),
            ("cyd", "2.4.1", "west", Health::Healthy),
            ("dee", "2.3.9", "west", Health::Slow),
            ("eve", "2.4.1", "north", Health::Down),
        ];
        let (mut members, mut listeners, mut reserved) = (Vec::new(), Vec::new(), Vec::new());
        for (offset, (name, version, zone, health)) in (0..).zip(descriptions) {
            let port = if first_port == 0 { 0 } else { first_port + offset };
            let refused = |error| {
                cannot(format_args!("listen on port {port}"), format_args!("{error}; choose others with --port"))
            };
            let (socket, address) = bind(port).map_err(refused)?;
            match health {
                // Only Linux refuses connections to a socket that is bound and not listening. Other systems let them
                // hang.
                Health::Down if cfg!(target_os = "linux") => reserved.push(socket),
                Health::Down => {}
                _ => listeners.push((members.len(), socket.listen(1024).map_err(refused)?)),
            }
            members.push(Member { name, version, zone, health, address });
        }
        let schema = Schema::from_descriptor_set(&compile_source("demo.proto", include_str!("demo.proto"))?)?;
        let fleet =
            Arc::new(Self { members, schema, store: Mutex::default(), started: Instant::now(), _reserved: reserved });
        for (member, listener) in listeners {
            tokio::spawn(http::serve(listener, fleet.clone(), member));
        }
        Ok(fleet)
    }

    pub(crate) fn addresses(&self) -> Vec<String> {
        self.members.iter().map(|member| member.address.to_string()).collect()
    }

    /// A line for each member.
    pub(crate) fn member_list(&self) -> String {
        let line = |Member { name, address, health, .. }: &Member| match health {
            Health::Healthy => format!("  {name}  {address}\n"),
            Health::Slow => format!("  {name}  {address}  slow: takes {} ms\n", SLOW_DELAY.as_millis()),
            Health::Down => format!("  {name}  {address}  down\n"),
        };
        self.members.iter().map(line).collect()
    }
}

fn bind(port: u16) -> io::Result<(TcpSocket, SocketAddr)> {
    let socket = TcpSocket::new_v4()?;
    // This lets a fleet restart on its ports at once. On Windows it would let two share them.
    socket.set_reuseaddr(cfg!(unix) && port != 0)?;
    socket.bind((Ipv4Addr::LOCALHOST, port).into())?;
    let address = socket.local_addr()?;
    Ok((socket, address))
}
