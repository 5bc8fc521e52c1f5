//! The flags of every subcommand that reaches a server.

use super::headers::{self, Header, HeaderParser};
use super::profile::ProfileArg;
use super::token::TokenSource;
use super::units::{TimeLimit, count, time_limit};
use crate::terminal;
use allcall::{Client, Code, Options, Status};
use std::path::PathBuf;
use std::time::Duration;

/// How to reach servers, and the settings that apply to every call, including those of reflection.
#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub(crate) struct ConnectionArgs {
    #[command(flatten)]
    _profile: ProfileArg,

    /// Send a header, as 'name: value'; may be repeated
    #[arg(short = 'H', long, value_name = "HEADER", value_parser = HeaderParser)]
    header: Vec<Header>,

    /// Send the headers in FILE, one a line; it is read again during the run, so a token can be renewed
    #[arg(long, value_name = "FILE", value_parser = existing)]
    header_file: Vec<PathBuf>,

    /// Send the bearer token in FILE; it is read again when a call meets UNAUTHENTICATED, and the call is resent
    #[arg(long, value_name = "FILE", value_parser = existing, conflicts_with = "token_command")]
    token_file: Option<PathBuf>,

    /// As --token-file, with the token that a shell command prints
    #[arg(long, value_name = "COMMAND")]
    token_command: Option<String>,

    /// The protocol: grpc, grpc-tonic, grpc-web or connect [default: grpc]
    #[arg(long, value_name = "NAME", value_parser = protocol)]
    protocol: Option<String>,

    /// Use no TLS [default: TLS, except on loopback]
    #[arg(long, conflicts_with_all = ["tls", "cacert", "cert", "key", "insecure"])]
    plaintext: bool,

    /// Use TLS, on loopback too
    #[arg(long)]
    tls: bool,

    /// Trust the certificates in this PEM file, and not the system's
    #[arg(long, value_name = "FILE", value_parser = existing)]
    cacert: Option<PathBuf>,

    /// Present this client certificate (PEM, DER or PKCS #12)
    #[arg(long, value_name = "FILE", value_parser = existing)]
    cert: Option<PathBuf>,

    /// The client certificate's private key [default: the --cert file]
    #[arg(long, value_name = "FILE", value_parser = existing)]
    key: Option<PathBuf>,

    /// The passphrase of an encrypted key or a PKCS #12 file, or @FILE to read it
    #[arg(long, value_name = "TEXT")]
    passphrase: Option<String>,

    /// Send this :authority, for a proxy that routes by it [default: --servername, or the address]
    #[arg(long, value_name = "NAME")]
    authority: Option<String>,

    /// Connect through this http://, https:// or socks5:// proxy, or none [default: $grpc_proxy or $HTTPS_PROXY]
    #[arg(long, value_name = "URL")]
    proxy: Option<String>,

    /// Expect this name in the server's certificate [default: the host of --authority, or of the address]
    #[arg(long, value_name = "NAME", alias = "server-name")]
    servername: Option<String>,

    /// Use TLS, but do not verify the server's certificate
    #[arg(long)]
    insecure: bool,

    /// The time to connect, with the TLS and HTTP/2 handshakes [default: 20s]
    #[arg(long, value_name = "TIME", value_parser = time_limit)]
    connect_timeout: Option<TimeLimit>,

    /// Open N connections to each address [default: 1, and more while calls wait for the server's limit on streams]
    #[arg(long, value_name = "N", value_parser = count)]
    connections: Option<usize>,

    /// Ping a server that has been silent for this long, and fail its calls if it does not answer [default: none]
    #[arg(long, value_name = "TIME", value_parser = time_limit)]
    keepalive: Option<TimeLimit>,

    /// The time for one call with all its attempts, as 300ms or 48h, or none [default: 30s; none for a stream]
    #[arg(long, value_name = "TIME", value_parser = time_limit)]
    timeout: Option<TimeLimit>,

    /// Wait for an address that is down, until the call's timeout, rather than fail at once
    #[arg(long)]
    wait_for_ready: bool,

    /// Further attempts for a call that fails; a failed call may have run [default: 0]
    #[arg(long, value_name = "N")]
    retries: Option<u32>,

    /// The statuses to retry, as names or numbers with commas between [default: UNAVAILABLE]
    #[arg(long, value_name = "CODES", value_delimiter = ',', value_parser = code)]
    retry_on: Vec<Code>,

    /// Go on retrying and hedging at an address whose failures outnumber its successes by 500
    #[arg(long)]
    no_retry_throttle: bool,

    /// Tell on stderr what happens to each connection and call, with secrets masked
    #[arg(short, long)]
    verbose: bool,
}

/// Rewords the help of the flags whose defaults are TensorFlow's for the calls of a graph.
pub(crate) fn with_graph_defaults(flag: clap::Arg) -> clap::Arg {
    match flag.get_id().as_str() {
        "plaintext" => flag.help("Use no TLS for addresses without a scheme, which is the default for a graph"),
        "tls" => flag.help("Use TLS for addresses without a scheme"),
        "timeout" => flag.help("The time for a call whose node sets none, as 300ms or 48h [default: none]"),
        _ => flag,
    }
}

impl ConnectionArgs {
    /// The protocol that `--protocol` chose.
    pub(crate) fn protocol(&self) -> Option<&str> {
        self.protocol.as_deref()
    }

    /// Whether a flag was given for something that a graph's `Rpc` nodes each decide for themselves.
    pub(crate) fn has_per_node_flags(&self) -> bool {
        self.protocol.is_some() || self.wait_for_ready
    }

    /// `options` with the settings that can differ between batches on the same connections.
    pub(crate) fn call_options(&self, options: Options) -> Result<Options, Status> {
        let mut options = (options.metadata(headers::given(&self.header)?))
            .wait_for_ready(self.wait_for_ready)
            .retry_throttle(!self.no_retry_throttle)
            .retries(self.retries.unwrap_or(0));
        if let Some(TimeLimit(timeout)) = self.timeout {
            options = options.timeout(timeout);
        }
        if !self.retry_on.is_empty() {
            options = options.retry_on(self.retry_on.iter().copied());
        }
        Ok(options)
    }

    /// A client with these settings. It reads the certificate and header files, but does not connect.
    pub(crate) fn client(&self) -> Result<Client, Status> {
        let mut options = headers::with_files(self.call_options(Options::new())?, &self.header, &self.header_file)?;
        if (self.token_file.is_some() || self.token_command.is_some())
            && options.get_metadata().get("authorization").is_some()
        {
            return Err(Status::invalid_argument(
                "-H authorization and --token-file or --token-command both say who calls; give one",
            ));
        }
        if let Some(path) = &self.token_file {
            options = TokenSource::File(path.clone()).apply(options)?;
        } else if let Some(command) = &self.token_command {
            options = TokenSource::Command(command.clone()).apply(options)?;
        }

        let mut builder = Client::builder().key_log(true);
        if let Some(protocol) = &self.protocol {
            builder = builder.protocol(protocol);
        }
        if self.tls || self.plaintext {
            builder = builder.tls(self.tls);
        }
        if let Some(path) = &self.cacert {
            builder = builder.ca_file(path);
        }
        match (&self.cert, &self.key) {
            (Some(cert), key) => builder = builder.identity_files(cert, key.as_ref().unwrap_or(cert)),
            (None, Some(_)) => {
                return Err(Status::invalid_argument("--key needs --cert, the certificate that it is for"));
            }
            (None, None) => {}
        }
        if let Some(name) = &self.servername {
            builder = builder.server_name(name);
        }
        if let Some(text) = &self.passphrase {
            builder = builder.passphrase(passphrase(text)?);
        }
        if let Some(authority) = &self.authority {
            builder = builder.authority(authority);
        }
        if let Some(url) = &self.proxy {
            builder = builder.proxy(url);
        }
        if self.verbose {
            builder = builder.log(|line| terminal::note(format_args!("* {}", terminal::inert_line(line))));
        }
        if self.insecure {
            builder = builder.insecure(true);
        }
        if let Some(TimeLimit(limit)) = self.connect_timeout {
            builder = builder.connect_timeout(limit.unwrap_or(Duration::MAX));
        }
        if let Some(count) = self.connections {
            builder = builder.connections(count);
        }
        if let Some(TimeLimit(silence)) = self.keepalive {
            builder = builder.keepalive(silence);
        }
        Ok(builder.build()?.with(|_| options))
    }
}

/// Parses the path of a file that must exist. The error does not quote it, in case a private key was given in place of
/// its path.
fn existing(path: &str) -> Result<PathBuf, String> {
    std::fs::metadata(path).map(|_| path.into()).map_err(|error| format!("cannot open the file: {error}"))
}

/// The text itself or, after `@`, the first line of that file.
fn passphrase(text: &str) -> Result<String, Status> {
    let Some(path) = text.strip_prefix('@') else { return Ok(text.to_owned()) };
    // The error does not name the file, in case this is a passphrase that starts with `@`.
    let unread = |_| Status::invalid_argument("cannot read the file that --passphrase names after its `@`");
    Ok(super::read_text(path.as_ref()).map_err(unread)?.lines().next().unwrap_or_default().to_owned())
}

fn protocol(name: &str) -> Result<String, String> {
    Client::builder().protocol(name).build().map(|_| name.to_owned()).map_err(|error| error.message().to_owned())
}

fn code(name: &str) -> Result<Code, String> {
    name.parse().map_err(|error: Status| error.message().to_owned())
}
