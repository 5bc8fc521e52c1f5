//! Each server's own version of a service, for a fleet whose members differ.

use super::race::is_refusal;
use super::received::Fetched;
use super::server::Server;
use super::{Reflection, ask_again_at};
use crate::Schema;
use crate::files::{Files, is_protobufs_own};
use allcall_batch::support::lock;
use allcall_batch::{Address, BoxFuture, Metadata, Status};
use futures_util::FutureExt;
use futures_util::future::Shared;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

const MOST_SERVERS: usize = 65_536;
const MOST_VERSIONS: usize = 64;

/// A server's schema, or why there is none and when to ask again. It goes on when the call that began it has timed out.
type Fetch = Shared<BoxFuture<'static, Result<Schema, (Status, Duration)>>>;

#[derive(Default)]
pub(super) struct Versions {
    /// By server and service, with the own headers of the call that asked.
    fetches: HashMap<(Address, String), (Fetch, Metadata)>,
    distinct: Arc<Mutex<Vec<Version>>>,
}

/// The servers that sent the same files share their types.
struct Version {
    fetched: Fetched,
    files: Arc<Mutex<Files>>,
}

impl Reflection {
    /// The schema of `service` as one server has it. That server is asked once, and `base` supplies the files that it lacks.
    pub(crate) async fn version_at(
        &self,
        address: &Address,
        service: &str,
        base: &Arc<Mutex<Files>>,
    ) -> Result<Schema, Status> {
        let fetch = {
            let versions = &mut lock(&self.memory).versions;
            let key = (address.clone(), service.to_owned());
            let still_holds = |(fetch, headers): &&(Fetch, Metadata)| match fetch.peek() {
                Some(Err((_, again))) => self.dispatcher.clock().now() < *again && *headers == self.headers,
                _ => true,
            };
            match versions.fetches.get(&key).filter(still_holds) {
                Some((fetch, _)) => fetch.clone(),
                None => {
                    if versions.fetches.len() == MOST_SERVERS {
                        versions.fetches.clear();
                    }
                    let fetch = self.fetch_version(key.clone(), base.clone(), versions.distinct.clone());
                    versions.fetches.insert(key, (fetch.clone(), self.headers.clone()));
                    fetch
                }
            }
        };
        fetch.await.map_err(|(status, _)| status)
    }

    fn fetch_version(
        &self,
        (address, service): (Address, String),
        base: Arc<Mutex<Files>>,
        distinct: Arc<Mutex<Vec<Version>>>,
    ) -> Fetch {
        let server = Server::new(self.dispatcher.clone(), address.clone(), self.headers.clone());
        let own = Self { headers: self.headers.clone(), ..Self::new(&self.dispatcher, Arc::from([address])) };
        let fetch: BoxFuture<'static, _> = Box::pin(async move {
            let started = own.dispatcher.clock().now();
            let files = match server.files_for(&service, is_protobufs_own).await {
                Ok(fetched) if fetched.files.is_empty() => {
                    Err(Status::invalid_argument(format!("the reflection of {} lacks `{service}`", server.address)))
                }
                fetched => fetched.and_then(|fetched| link(fetched, &service, &base, &mut lock(&distinct))),
            };
            match files {
                Ok(files) => Ok(Schema { files, reflection: Some(Arc::new(own)), short_names: false }),
                Err(status) if is_refusal(&status) => Err((status, Duration::MAX)),
                Err(status) => Err((status, ask_again_at(started, own.dispatcher.clock().now()))),
            }
        });
        fetch.shared()
    }
}

fn link(
    mut fetched: Fetched,
    service: &str,
    base: &Mutex<Files>,
    distinct: &mut Vec<Version>,
) -> Result<Arc<Mutex<Files>>, Status> {
    // Servers send imports in any order.
    fetched.files[1..].sort_by(|a, b| a.descriptor.name().cmp(b.descriptor.name()));
    if let Some(same) = distinct.iter().find(|version| version.fetched.files == fetched.files) {
        return Ok(same.files.clone());
    }
    if distinct.len() == MOST_VERSIONS {
        return Err(Status::invalid_argument(format!("the servers have more than {MOST_VERSIONS} different schemas")));
    }
    let mut files = Files::new();
    files.add_reflected(fetched.files.clone(), &fetched.invalid, service)?;
    files.fill_from(&lock(base));
    let files = Arc::new(Mutex::new(files));
    distinct.push(Version { fetched, files: files.clone() });
    Ok(files)
}
