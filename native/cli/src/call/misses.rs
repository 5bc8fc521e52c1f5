//! Methods whose schema could not be had, so that a million rows do not each ask again.

use super::codec::{Codec, Signature};
use allcall::{Address, Code, Method, Status};
use futures_util::FutureExt;
use rustc_hash::FxHashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

const MAX_METHODS: usize = 1024;
/// A pipe can outlast an outage.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(1);

struct Miss {
    verdict: Status,
    /// The servers that were asked, each with its own cause if it could not be reached.
    asked: FxHashMap<Address, Option<Status>>,
    until: Instant,
}

#[derive(Default)]
pub(super) struct Misses(FxHashMap<Method, Miss>);

impl Misses {
    /// The verdict of a recent search that took in all of `servers`.
    pub(super) fn recent<'a>(&self, method: &Method, mut servers: impl Iterator<Item = &'a Address>) -> Option<Status> {
        let miss = self.0.get(method).filter(|miss| Instant::now() < miss.until)?;
        servers.all(|server| miss.asked.contains_key(server)).then(|| miss.verdict.clone())
    }

    /// Why this server in particular gave no schema.
    pub(super) fn cause(&self, method: &Method, server: &Address) -> Option<&Status> {
        self.0.get(method)?.asked.get(server)?.as_ref()
    }

    /// Asks `servers` for a method, and remembers a failure.
    pub(super) async fn search(
        &mut self,
        codec: &Codec,
        method: &Method,
        servers: Vec<Address>,
    ) -> Result<Rc<Signature>, Status> {
        let started = Instant::now();
        let verdict = match codec.find(method, &servers).await {
            Err(verdict) => verdict,
            found => return found,
        };
        // A search that was slow to fail is rarely repeated, so that most of the time goes to rows.
        let until = Instant::now() + ASK_AGAIN_AFTER + 10 * started.elapsed();
        let with_cause = |server: Address| {
            // The schema remembers each server's failure for a moment, and then answers at once.
            let ask_alone = || codec.find(method, std::slice::from_ref(&server)).now_or_never()?.err();
            let cause = (verdict.code() != Code::InvalidArgument).then(ask_alone).flatten();
            (server, cause)
        };
        let asked = servers.into_iter().map(with_cause).collect();
        if self.0.len() == MAX_METHODS {
            self.0.clear();
        }
        self.0.insert(method.clone(), Miss { verdict: verdict.clone(), asked, until });
        Err(verdict)
    }
}
