//! One dial, step by step: the name, TCP, a proxy's tunnel, TLS and the greeting.

use super::proxy::Proxy;
use super::socket::Plain;
use super::{Alpn, Dialer, Fault, Socket, Step, fixed_ip, race, server_text, tcp, tls};
use crate::native::lock;
use allcall_core::transport::Endpoint;
use std::sync::{Arc, Mutex};
use std::time::Instant;
use std::{fmt, io, net::IpAddr};

/// The proxy that a step goes to or through, if there is one.
type Via<'a> = Option<&'a Arc<Proxy>>;

pub(super) struct Dial<'a, Greet> {
    dialer: &'a Dialer,
    endpoint: &'a Endpoint,
    alpn: Alpn,
    greet: Greet,
    began: Instant,
    /// The fault if time runs out now: the furthest step that has begun.
    timed_out: Mutex<Fault>,
}

impl<'a, T, Greet, Greeting> Dial<'a, Greet>
where
    Greet: Fn(Socket) -> Greeting,
    Greeting: Future<Output = io::Result<T>>,
{
    pub(super) fn new(dialer: &'a Dialer, endpoint: &'a Endpoint, alpn: Alpn, greet: Greet) -> Self {
        let timed_out = Mutex::new(Fault { step: Step::Resolving, proxy: None, error: None });
        Self { dialer, endpoint, alpn, greet, began: Instant::now(), timed_out }
    }

    pub(super) async fn run(self) -> Result<T, Fault> {
        let ended = tokio::time::timeout(self.dialer.connect_timeout(), self.connect()).await;
        let ended = ended.unwrap_or_else(|_| {
            let furthest = lock(&self.timed_out);
            Err(Fault { step: furthest.step, proxy: furthest.proxy.clone(), error: None })
        });
        match &ended {
            Ok(_) => self.log(format_args!("ready for calls to {}", self.dialer.authority(self.endpoint))),
            Err(fault) => self.log(format_args!("{}", self.dialer.cause(self.endpoint, fault).message())),
        }
        ended
    }

    async fn connect(&self) -> Result<T, Fault> {
        let endpoint = self.endpoint;
        if let Some(path) = endpoint.unix_path() {
            let fault = self.begin(Step::Connecting, None);
            let socket = Plain::unix(path).await.map_err(fault)?;
            self.log(format_args!("connected"));
            return self.secure_and_greet(socket, None).await;
        }
        // Behind a proxy, a name often resolves only there.
        if fixed_ip(endpoint).is_none()
            && self.dialer.uses_system_resolver(endpoint)
            && let Some(proxy) = self.proxy_for(None)?
        {
            return Box::pin(self.connect_through(proxy, endpoint.host())).await;
        }
        race::first_to_succeed(self.resolve(endpoint, None).await?, |ip| self.connect_to(ip)).await
    }

    async fn connect_to(&self, ip: IpAddr) -> Result<T, Fault> {
        match self.proxy_for(Some(ip))? {
            Some(proxy) => Box::pin(self.connect_through(proxy, &ip.to_string())).await,
            None => self.secure_and_greet(self.tcp(self.endpoint, ip, None).await?, None).await,
        }
    }

    async fn connect_through(&self, proxy: &Arc<Proxy>, host: &str) -> Result<T, Fault> {
        let via = Some(proxy);
        self.log(format_args!("going through {proxy}"));
        let ips = self.resolve(&proxy.endpoint, via).await?;
        let mut socket = race::first_to_succeed(ips, |ip| self.tcp(&proxy.endpoint, ip, via)).await?;
        if proxy.uses_tls() {
            let fault = self.begin(Step::Connecting, via);
            let secured = self.dialer.proxy_tls().connect(proxy.endpoint.host(), Alpn::Http1, socket).await;
            socket = Plain(Box::new(secured.map_err(fault)?));
        }
        let fault = self.begin(Step::Tunnelling, via);
        let tunnel = proxy.tunnel(socket, host, self.endpoint.port()).await.map_err(io::Error::other).map_err(fault)?;
        self.log(format_args!("the proxy opened a tunnel"));
        self.secure_and_greet(tunnel, via).await
    }

    fn proxy_for(&self, ip: Option<IpAddr>) -> Result<Via<'a>, Fault> {
        let chosen = self.dialer.shared.proxies.proxy_for(self.endpoint, ip);
        chosen.map_err(io::Error::other).map_err(self.begin(Step::Resolving, None))
    }

    async fn resolve(&self, peer: &Endpoint, via: Via<'_>) -> Result<Vec<IpAddr>, Fault> {
        let fault = self.begin(Step::Resolving, via);
        let ips = self.dialer.resolve(peer).await.map_err(fault)?;
        if fixed_ip(peer).is_none() {
            self.log(format_args!("{} resolves to {ips:?}", peer.host()));
        }
        Ok(ips)
    }

    async fn tcp(&self, peer: &Endpoint, ip: IpAddr, via: Via<'_>) -> Result<Plain, Fault> {
        let fault = self.begin(Step::Connecting, via);
        let socket = match tcp::socket_address(ip, peer).await {
            Ok(socket) => socket,
            Err(error) => return Err(fault(error)),
        };
        let connected = tcp::connect(socket).await;
        match &connected {
            Ok(_) => self.log(format_args!("connected to {socket}")),
            Err(error) => self.log(format_args!("no connection to {socket}: {error}")),
        }
        connected.map(Plain::tcp).map_err(fault)
    }

    async fn secure_and_greet(&self, plain: Plain, via: Via<'_>) -> Result<T, Fault> {
        let mut socket = if self.dialer.uses_tls(self.endpoint) {
            let fault = self.begin(Step::Securing, via);
            let handshake = self.dialer.shared.tls.connect(self.dialer.tls_name(self.endpoint), self.alpn, plain);
            let secured = Box::pin(handshake).await.map_err(fault)?;
            if self.dialer.log().is_some() {
                self.log(format_args!("{}", tls::describe(secured.get_ref().1)));
            }
            Socket::secure(secured)
        } else {
            Socket::plain(plain)
        };
        if let Some(log) = self.dialer.log() {
            socket.log_end(log.clone(), server_text(self.endpoint));
        }
        let fault = self.begin(Step::Greeting, via);
        (self.greet)(socket).await.map_err(fault)
    }

    /// Notes that `step` has begun, and returns what makes a fault of its error.
    fn begin(&self, step: Step, via: Via<'_>) -> impl FnOnce(io::Error) -> Fault + use<T, Greet, Greeting> {
        let (mut furthest, proxy) = (lock(&self.timed_out), via.cloned());
        if step >= furthest.step {
            *furthest = Fault { step, proxy: proxy.clone(), error: None };
        }
        move |error| Fault { step, proxy, error: Some(error) }
    }

    fn log(&self, event: fmt::Arguments<'_>) {
        if let Some(log) = self.dialer.log() {
            log(&format!("connection to {}, after {:.1?}: {event}", server_text(self.endpoint), self.began.elapsed()));
        }
    }
}
