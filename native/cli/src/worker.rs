//! `allcall worker`: a worker in a TensorFlow cluster.

use crate::args::{self, ConnectionArgs, LimitArgs, count, duration, size};
use crate::exit::{Exit, cannot};
use crate::interrupt;
use allcall::graph::GraphOptions;
use allcall::worker::{Cluster, Destination, Worker};
use allcall::{Client, Code, Status};
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{Layer, filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

const MOST_PEM_MIB: u64 = 16;

#[derive(clap::Args)]
#[command(after_help = "The cluster, job and task default to those in the TF_CONFIG variable.\n\
    The Connection and Limits flags apply to the calls that graphs make.")]
#[command(mut_args(|flag| hide_per_node_flags(args::with_graph_defaults(flag))))]
pub(crate) struct WorkerArgs {
    /// A job and its tasks' addresses, as worker=host1:2222,host2:2222; may be repeated
    #[arg(long, value_name = "JOB=ADDRESSES")]
    cluster: Vec<String>,

    /// This worker's job [default: allcall]
    #[arg(long, value_name = "NAME")]
    job: Option<String>,

    /// This worker's number in its job [default: 0]
    #[arg(long, value_name = "N")]
    task: Option<u32>,

    /// Where to listen, as 0.0.0.0:2222 [default: the task's address in the cluster]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<String>,

    /// What graphs may call: addresses, networks or names, with or without ports, as 10.0.0.0/8:9000-9099,
    /// or unix:PATH, or none. Needed to listen beyond loopback
    #[arg(long, value_name = "DESTINATIONS", value_delimiter = ',')]
    allow: Vec<String>,

    /// How many CPU devices to offer [default: 1]
    #[arg(long, value_name = "N", value_parser = args::devices)]
    devices: Option<usize>,

    /// How many threads to serve on [default: one for each core]
    #[arg(long, value_name = "N", value_parser = count)]
    threads: Option<usize>,

    /// Serve Prometheus metrics at http://ADDRESS/metrics
    #[arg(long, value_name = "ADDRESS")]
    metrics: Option<String>,

    /// The least level to log: off, error, warn, info or debug [default: info]
    #[arg(long, value_name = "LEVEL")]
    log: Option<LevelFilter>,

    /// How to write logs [default: text on a terminal, and json otherwise]
    #[arg(long, value_name = "FORMAT")]
    log_format: Option<LogFormat>,

    /// How long running steps get to finish after SIGTERM [default: 25s]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    grace: Option<Duration>,

    #[command(flatten)]
    identity: IdentityArgs,
    #[command(flatten)]
    bounds: BoundArgs,
    #[command(flatten)]
    connection: ConnectionArgs,
    #[command(flatten)]
    limits: LimitArgs,
}

/// Hides the flags whose settings each node of a graph has for itself.
fn hide_per_node_flags(flag: clap::Arg) -> clap::Arg {
    if matches!(flag.get_id().as_str(), "protocol" | "wait_for_ready") { flag.hide(true) } else { flag }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The worker's own TLS")]
struct IdentityArgs {
    /// Serve TLS with this certificate chain (PEM), and present it to other tasks
    #[arg(long, value_name = "FILE")]
    tls_cert: Option<PathBuf>,

    /// Its private key (PEM) [default: the --tls-cert file]
    #[arg(long, value_name = "FILE")]
    tls_key: Option<PathBuf>,

    /// Accept only clients, and trust only tasks, with a certificate from this authority (PEM)
    #[arg(long, value_name = "FILE")]
    client_ca: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Bounds")]
struct BoundArgs {
    /// Most open sessions [default: 1000]
    #[arg(long, value_name = "N", value_parser = count)]
    max_sessions: Option<usize>,

    /// Most registered graphs [default: 10000]
    #[arg(long, value_name = "N", value_parser = count)]
    max_graphs: Option<usize>,

    /// Most steps that run, are awaited or hold tensors [default: 10000]
    #[arg(long, value_name = "N", value_parser = count)]
    max_steps: Option<usize>,

    /// Most nodes in one graph [default: 400000]
    #[arg(long, value_name = "N", value_parser = count)]
    max_nodes: Option<usize>,

    /// Most loop iterations and function calls in one step [default: 2000000]
    #[arg(long, value_name = "N", value_parser = count)]
    max_iterations: Option<usize>,

    /// The largest request, and the largest tensor [default: 512MiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_message_size: Option<usize>,

    /// The most that all requests hold while they are read [default: twice --max-message-size]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_reading_size: Option<usize>,

    /// The most that one step holds at a time [default: 2GiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_step_size: Option<usize>,

    /// The most that all running steps and their replies hold [default: twice --max-step-size]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_running_size: Option<usize>,

    /// The most that all graphs, variables and unreceived tensors hold [default: 2GiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_held_size: Option<usize>,

    /// How long an unused session or graph is kept [default: 24h]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    session_expiry: Option<Duration>,

    /// How long an abandoned step is kept [default: 10m]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    step_expiry: Option<Duration>,
}

/// Applies `set` to `settings` if the flag was given.
fn with<Settings, T>(settings: Settings, flag: Option<T>, set: impl FnOnce(Settings, T) -> Settings) -> Settings {
    match flag {
        Some(value) => set(settings, value),
        None => settings,
    }
}

impl WorkerArgs {
    pub(crate) async fn run(self) -> Result<Exit, Status> {
        let worker = self.worker()?;
        self.start_logging();
        if self.connection.has_per_node_flags() {
            tracing::warn!("--protocol and --wait-for-ready are ignored: each Rpc node has its own");
        }
        keep_freed_memory();
        let stop = interrupt::on_signal();
        let serve = move || {
            // With one thread, handing work from thread to thread would only add to each step's time.
            let mut runtime = match self.threads {
                Some(1) => tokio::runtime::Builder::new_current_thread(),
                _ => tokio::runtime::Builder::new_multi_thread(),
            };
            if let Some(threads) = self.threads {
                runtime.worker_threads(threads.min(1024));
            }
            let runtime = runtime.enable_all().build().map_err(|error| cannot("start", error))?;
            let served = runtime.block_on(async {
                let server = worker.bind().await.map_err(with_flag_advice)?;
                // On a worker thread, so that a request does not have to wake the thread that blocks here.
                tokio::spawn(server.serve(stop.cancelled())).await.map_err(|error| cannot("serve", error))?
            });
            runtime.shutdown_background();
            served
        };
        tokio::task::spawn_blocking(serve).await.map_err(|error| cannot("serve", error))?.map(|()| Exit::Ok)
    }

    fn worker(&self) -> Result<Worker, Status> {
        let client = self.connection.client()?.with(|options| self.limits.apply(options));
        let graphs = with(self.bounds.graphs(), self.devices, GraphOptions::devices);
        let mut worker = self.identity.apply(Worker::new(self.cluster()?).graphs(graphs).client(client))?;
        if !self.allow.is_empty() {
            let listed = self.allow.iter().filter(|&entry| entry != "none");
            worker = worker.allow(listed.map(|entry| entry.parse()).collect::<Result<Vec<Destination>, _>>()?);
        }
        worker = with(worker, self.listen.as_ref(), Worker::listen);
        worker = with(worker, self.metrics.as_ref(), Worker::metrics);
        worker = with(worker, self.grace, Worker::grace);
        worker = with(worker, self.bounds.max_sessions, Worker::max_sessions);
        worker = with(worker, self.bounds.max_message_size, Worker::max_message_bytes);
        worker = with(worker, self.bounds.max_reading_size, Worker::max_reading_bytes);
        Ok(with(worker, self.bounds.session_expiry, Worker::session_expiry))
    }

    fn cluster(&self) -> Result<Cluster, Status> {
        let mut cluster = match std::env::var("TF_CONFIG").ok().filter(|json| !json.trim().is_empty()) {
            Some(json) => Cluster::from_tf_config(&json)?,
            None if self.cluster.is_empty() && self.listen.is_none() => {
                return Err(Status::invalid_argument(
                    "the worker has no address; set TF_CONFIG, or give --cluster or --listen",
                ));
            }
            None => Cluster::default(),
        };
        for entry in &self.cluster {
            let malformed = || Status::invalid_argument(format!("write --cluster as JOB=ADDRESSES, not `{entry}`"));
            let (job, addresses) = entry.split_once('=').ok_or_else(malformed)?;
            for (task, address) in (0..).zip(args::addresses(addresses)?) {
                cluster = cluster.with_task(job.trim(), task, address);
            }
        }
        Ok(with(with(cluster, self.job.as_ref(), Cluster::with_own_job), self.task, Cluster::with_own_task))
    }

    fn start_logging(&self) {
        let by_default = if std::io::stderr().is_terminal() { LogFormat::Text } else { LogFormat::Json };
        let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
        let lines = match self.log_format.unwrap_or(by_default) {
            LogFormat::Text => lines.boxed(),
            LogFormat::Json => lines.json().flatten_event(true).boxed(),
        };
        let level = self.log.unwrap_or(LevelFilter::INFO);
        // HTTP/2's own debug lines would show the headers of calls.
        let ours = Targets::new().with_target("allcall_worker", level).with_target(module_path!(), level);
        tracing_subscriber::registry().with(lines).with(ours).init();
    }
}

/// Has glibc keep the memory of freed tensors for the next step. Faulting it in again costs more than all else that a
/// step with large tensors does.
///
/// glibc serves blocks from its heaps up to the size of the largest that has been freed, if that is under 32 MiB, and
/// keeps up to twice that size unused in each heap. See `M_MMAP_THRESHOLD` in mallopt(3). The block is never touched.
fn keep_freed_memory() {
    if cfg!(all(target_os = "linux", target_env = "gnu")) {
        drop(std::hint::black_box(Vec::<u8>::with_capacity(31 << 20)));
    }
}

fn with_flag_advice(status: Status) -> Status {
    match status.code() {
        Code::FailedPrecondition => Status::invalid_argument(format!(
            "{}. Whoever reaches a worker can make it call anything, so list them with --allow, as in --allow 10.0.0.0/8:9000",
            status.message()
        )),
        Code::Unavailable => Status::invalid_argument(format!(
            "{}. --listen, as in --listen 0.0.0.0:2222, and --metrics say where to listen",
            status.message()
        )),
        _ => status,
    }
}

impl IdentityArgs {
    fn apply(&self, worker: Worker) -> Result<Worker, Status> {
        let Some(certificate) = &self.tls_cert else {
            let needs_one = self.tls_key.is_some() || self.client_ca.is_some();
            return if needs_one {
                Err(Status::invalid_argument("--tls-key and --client-ca need --tls-cert"))
            } else {
                Ok(worker)
            };
        };
        // The error names the flag, since its value may be a key that was given in place of its path.
        let read = |flag: &str, path: &Path| {
            let read = std::fs::File::open(path).and_then(|file| crate::read_limited::read(file, MOST_PEM_MIB));
            read.map_err(|error| cannot(format_args!("read the {flag} file"), error))
        };
        let (chain, key) =
            (read("--tls-cert", certificate)?, read("--tls-key", self.tls_key.as_ref().unwrap_or(certificate))?);
        let authority = self.client_ca.as_ref().map(|path| read("--client-ca", path)).transpose()?;
        let peers = Client::builder().identity_pem(chain.clone(), key.clone());
        let peers = with(peers, authority.clone(), allcall::ClientBuilder::ca_pem).build().map_err(|error| {
            cannot(
                "use the worker's --tls-cert, --tls-key or --client-ca to reach other tasks",
                crate::advice::explained(&error),
            )
        })?;
        Ok(with(worker.tls(chain, key).peer_client(peers), authority, Worker::client_ca))
    }
}

impl BoundArgs {
    fn graphs(&self) -> GraphOptions {
        let wide = |flag: Option<usize>| flag.map(|number| number as u64);
        let mut options = GraphOptions::new().max_tensor_bytes(self.max_message_size.unwrap_or(512 << 20));
        options = with(options, self.max_graphs, GraphOptions::max_graphs);
        options = with(options, self.max_steps, GraphOptions::max_steps);
        options = with(options, self.max_nodes, GraphOptions::max_nodes);
        options = with(options, wide(self.max_iterations), GraphOptions::max_iterations);
        let step_size = wide(self.max_step_size).unwrap_or(2 << 30);
        options = options.max_step_bytes(step_size);
        options = options.max_running_bytes(wide(self.max_running_size).unwrap_or(step_size.saturating_mul(2)));
        options = with(options, wide(self.max_held_size), GraphOptions::max_held_bytes);
        options = with(options, self.session_expiry, GraphOptions::graph_expiry);
        with(options, self.step_expiry, GraphOptions::step_expiry)
    }
}
