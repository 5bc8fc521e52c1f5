//! A call's check of its replies, which runs before the batch counts a success.

use crate::attached::Attached;
use crate::{Address, BoxFuture, MaybeSend, MaybeSendSync, Status};
use bytes::Bytes;
use std::{any::Any, fmt, sync::Arc};

trait Judge: MaybeSendSync {
    fn judge(&self, reply: Received) -> BoxFuture<'static, Verdict>;
}

impl<F, Judging> Judge for F
where
    F: Fn(Received) -> Judging + MaybeSendSync,
    Judging: Future<Output = Verdict> + MaybeSend + 'static,
{
    fn judge(&self, reply: Received) -> BoxFuture<'static, Verdict> {
        Box::pin(self(reply))
    }
}

/// Decides whether a reply is a success. It is cheap to clone, so one can serve every [call](crate::Call::check).
///
/// A rejected reply is a failure for every policy: it is retried if its code is listed, it loses to a hedge, it does
/// not count towards a quorum, and it stops a batch that stops on errors. A rejected message ends its stream.
///
/// The check runs beside the batch's connections and within the call's timeout, so it must not block.
///
/// ```
/// use allcall_core::{Call, Check, Code, Status, Verdict, sim::{Script, Sim}};
///
/// let is_number = Check::new(|reply| async move {
///     match std::str::from_utf8(&reply.response).ok().and_then(|text| text.parse::<u32>().ok()) {
///         Some(number) => Verdict::accept().with_value(number, 0),
///         None => Verdict::reject(Status::new(Code::DataLoss, "not a number")),
///     }
/// });
/// let calls = ["7", "seven"].map(|text| Call::new("a", "pkg.Service/Echo", text).check(is_number.clone()));
///
/// let sim = Sim::new();
/// let outcomes = sim.run(sim.dispatcher(|attempt| Script::reply(attempt.request.clone())).gather(calls));
/// assert_eq!((outcomes[0].value::<u32>(), outcomes[1].code()), (Some(&7), Code::DataLoss));
/// ```
#[derive(Clone)]
pub struct Check(Arc<dyn Judge>);

impl Check {
    /// A check that gives `judge` each unary reply, and each message of a stream in turn.
    pub fn new<Judging>(judge: impl Fn(Received) -> Judging + MaybeSendSync + 'static) -> Self
    where
        Judging: Future<Output = Verdict> + MaybeSend + 'static,
    {
        Self(Arc::new(judge))
    }

    pub(crate) fn judge(&self, reply: Received) -> BoxFuture<'static, Verdict> {
        self.0.judge(reply)
    }
}

impl fmt::Debug for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Check")
    }
}

/// A reply that waits for its [`Verdict`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Received {
    /// The server that sent it.
    pub address: Address,
    /// Its position in its stream or among its call's pages, from 0. A unary reply has none.
    pub seq: Option<u64>,
    /// For a page, the encoded request that asked for it.
    pub page_request: Option<Bytes>,
    /// The encoded response.
    pub response: Bytes,
}

/// What a [`Check`] makes of a reply.
#[derive(Clone, Debug)]
#[must_use]
pub struct Verdict {
    pub(crate) rejection: Option<Status>,
    pub(crate) waits_for_end: bool,
    pub(crate) is_last: bool,
    pub(crate) next_request: Option<Bytes>,
    pub(crate) value: Option<Attached>,
}

impl Verdict {
    /// The reply is good.
    pub fn accept() -> Self {
        Self { rejection: None, waits_for_end: false, is_last: false, next_request: None, value: None }
    }

    /// The attempt fails with `status`.
    pub fn reject(status: Status) -> Self {
        Self { rejection: Some(status), ..Self::accept() }
    }

    /// As [`reject`](Self::reject), but a stream yields the message and goes on. If the server then ends it well, it
    /// fails with the first such `status`.
    pub fn reject_at_end(status: Status) -> Self {
        Self { waits_for_end: true, ..Self::reject(status) }
    }

    /// Ends a stream or a paged call after this message, as if the server had ended it well.
    pub fn last(self) -> Self {
        Self { is_last: true, ..self }
    }

    /// For an accepted page of a call of the kind `Paged`, the request for the next. Without one the call ends.
    pub fn next_request(self, request: impl Into<Bytes>) -> Self {
        Self { next_request: Some(request.into()), ..self }
    }

    /// Hands on what the check made of the reply, such as the decoded message, so that the work is done once.
    /// It comes back as [`Outcome::value`](crate::Outcome::value) or [`StreamMessage::value`](crate::StreamMessage::value).
    ///
    /// `heap_size` is the memory that the value points to, which counts against the batch's
    /// [budget](crate::Options::buffer_size).
    pub fn with_value<T: Any + Send + Sync>(self, value: T, heap_size: usize) -> Self {
        Self { value: Some(Attached::new(value, heap_size)), ..self }
    }
}
