//! A bearer token that all calls share until a server refuses it.

use crate::options::MetadataSource;
use crate::platform::lock;
use crate::{BoxFuture, Code, MaybeSend, MaybeSendSync, Metadata, Status};
use futures_util::{FutureExt, future::Shared};
use std::sync::Mutex;

pub(crate) const HEADER: &str = "authorization";

/// A source of the `authorization` header. It is a trait so that a program without tokens carries none of this code.
pub(crate) trait Token: MetadataSource {
    /// Goes up each time that the token is discarded.
    fn version(&self) -> u32;

    /// Has the next attempt fetch a new token, unless that of `version` is already gone.
    fn discard(&self, version: u32);
}

pub(crate) struct SharedToken<Source> {
    source: Source,
    current: Mutex<Current>,
}

#[derive(Default)]
struct Current {
    version: u32,
    header: Option<Shared<BoxFuture<'static, Result<Metadata, Status>>>>,
}

impl<Source> SharedToken<Source> {
    pub(crate) fn new(source: Source) -> Self {
        Self { source, current: Mutex::default() }
    }
}

impl<Source, Fetch> MetadataSource for SharedToken<Source>
where
    Source: Fn() -> Fetch + MaybeSendSync,
    Fetch: Future<Output = Result<String, Status>> + MaybeSend + 'static,
{
    fn fetch(&self) -> BoxFuture<'static, Result<Metadata, Status>> {
        let mut current = lock(&self.current);
        // An error only fails the attempts that waited for it.
        current.header.take_if(|header| matches!(header.peek(), Some(Err(_))));
        let header = current.header.get_or_insert_with(|| {
            let fetching: BoxFuture<'static, _> = Box::pin((self.source)().map(|token| header(&token?)));
            fetching.shared()
        });
        Box::pin(header.clone())
    }
}

impl<Source> Token for SharedToken<Source>
where
    Self: MetadataSource,
{
    fn version(&self) -> u32 {
        lock(&self.current).version
    }

    fn discard(&self, version: u32) {
        let mut current = lock(&self.current);
        if current.version == version {
            *current = Current { version: version.wrapping_add(1), header: None };
        }
    }
}

fn header(token: &str) -> Result<Metadata, Status> {
    let token = match token.trim_ascii().split_once(' ') {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => token.trim_ascii(),
        _ => token.trim_ascii(),
    };
    let mut header = Metadata::new();
    if token.is_empty() || header.append(HEADER, &format!("Bearer {token}")).is_err() {
        return Err(Status::new(Code::Unauthenticated, "a token must be one line of printable ASCII"));
    }
    Ok(header)
}
