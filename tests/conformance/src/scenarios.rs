//! What every transport must do under a dispatcher: requests, timeouts, retries, cancellation and load.
//!
//! A scenario waits for what the server has seen, never for a fixed time to be enough.

use crate::{METHOD, Subject};
use allcall_core::{Call, Code, Event, Metadata, Outcome};
use futures_util::{Stream, StreamExt, future};
use std::time::Duration;

/// What the server has seen of the requests under one key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tally {
    /// Requests that arrived.
    pub started: usize,
    /// Those that are still being answered.
    pub open: usize,
    /// The most that were open at once.
    pub most_open: usize,
    /// Chunks that were sent to them.
    pub chunks_sent: usize,
}

impl Subject {
    /// A key that no other test on the same server uses.
    pub fn key(&self, name: &str) -> String {
        format!("{:?}-{name}", self.carrier)
    }

    /// Asks the server what it has seen under `key`.
    pub async fn tally(&self, key: &str) -> Tally {
        let text = text(&self.dispatcher.call(self.call(format!("count {key}\nok"))).await);
        let numbers: Vec<usize> = text.split(' ').map(|number| number.parse().unwrap()).collect();
        Tally { started: numbers[0], open: numbers[1], most_open: numbers[2], chunks_sent: numbers[3] }
    }

    /// Waits, for at most some twenty seconds, until exactly `open` requests are open under `key`.
    pub async fn until_open(&self, key: &str, open: usize) -> Tally {
        for _ in 0..1000 {
            let tally = self.tally(key).await;
            if tally.open == open {
                return tally;
            }
            self.pause(20).await;
        }
        panic!("{open} requests were never open under {key}: {:?}", self.tally(key).await);
    }

    /// Lets some milliseconds pass.
    pub async fn pause(&self, milliseconds: u64) {
        let clock = self.dispatcher.clock();
        clock.sleep_until(clock.now() + Duration::from_millis(milliseconds)).await;
    }

    /// A stream that sends one message and stays open.
    pub fn endless_stream(&self, key: &str) -> impl Stream<Item = Event> + Unpin + use<> {
        Box::pin(self.dispatcher.streams([self.call(format!("track {key}\nmessage open\nhang"))]))
    }
}

fn text(outcome: &Outcome) -> String {
    String::from_utf8(outcome.result.clone().unwrap().into()).unwrap()
}

/// The request has the path, the protocol's headers and the caller's metadata.
pub async fn requests_are_well_formed(subject: &Subject) {
    let mut metadata = Metadata::new();
    for (name, value) in [("x-a", "2"), ("x-a", "1"), ("x-b-bin", "AQ==")] {
        metadata.append(name, value).unwrap();
    }
    let call = Call::new(format!("{}/api/", subject.server), METHOD, "echo-headers\nok").metadata(metadata);
    let request = text(&subject.dispatcher.call(call).await);
    let values = |name: &str| {
        let values = request.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        values.collect::<Vec<_>>().join(", ")
    };
    assert_eq!(values(":path"), "/api/allcall.test.Script/Run");
    assert_eq!((values("x-a"), values("x-b-bin")), ("2, 1".into(), "AQ".into()));
    assert_eq!(values("grpc-previous-rpc-attempts"), "");
    let (name, unit) = if subject.carrier.is_connect() { ("connect-timeout-ms", "") } else { ("grpc-timeout", "m") };
    let timeout: u32 = values(name).strip_suffix(unit).unwrap().parse().unwrap();
    assert!((20_000..=30_000).contains(&timeout), "{timeout}");
    if subject.carrier.is_connect() {
        assert_eq!(
            (values("content-type"), values("connect-protocol-version")),
            ("application/proto".into(), "1".into())
        );
    } else if subject.carrier.is_web() {
        assert_eq!((values("content-type"), values("x-grpc-web")), ("application/grpc-web+proto".into(), "1".into()));
    } else {
        assert_eq!((values("content-type"), values("te")), ("application/grpc".into(), "trailers".into()));
    }
}

/// A request larger than any flow-control window arrives whole, with and without gzip.
pub async fn large_requests_arrive_whole(subject: &Subject) {
    let script = format!("echo\nok\n# {}", "x".repeat(3 << 20));
    assert!(text(&subject.dispatcher.call(subject.call(&script)).await) == script);
    let gzip = subject.dispatcher.with(|options| options.gzip(true));
    assert!(text(&gzip.call(subject.call(&script[..200_000])).await) == script[..200_000]);
    let headers = text(&gzip.call(subject.call("echo-headers\nok")).await);
    let names = if subject.carrier.is_connect() { ["content", "accept"] } else { ["grpc", "grpc-accept"] };
    assert!(names.iter().all(|name| headers.contains(&format!("{name}-encoding: gzip"))), "{headers}");
}

/// The client enforces a timeout before the headers and in the body, and the server sees it leave.
pub async fn timeouts_end_stalled_calls(subject: &Subject) {
    let key = subject.key("stalled");
    let dispatcher = subject.dispatcher.with(|options| options.timeout(Duration::from_millis(300)));
    subject.tally(&key).await;
    let calls = ["hang", "flush\nhang", "message a\nhang"].map(|steps| subject.call(format!("track {key}\n{steps}")));
    for outcome in dispatcher.gather(calls).await {
        assert_eq!(outcome.code(), Code::DeadlineExceeded, "{outcome:?}");
    }
    subject.until_open(&key, 0).await;
}

/// A trailers-only error is retried, and the server is told; an error after headers is not.
pub async fn only_uncommitted_calls_are_retried(subject: &Subject) {
    let dispatcher = subject.dispatcher.with(|options| options.retries(3));
    let refusal = if subject.carrier.is_connect() { "http 503" } else { "header grpc-status: 14" };
    let stream = format!("track {}\nfirst 1 {refusal}\nlater 1 message a\nlater 1 ok", subject.key("reopened"));
    let events: Vec<Event> = dispatcher.streams([subject.call(stream)]).collect().await;
    assert!(
        matches!(&events[..], [Event::Message(_), Event::Outcome(end)] if end.is_ok() && end.attempts == 2),
        "{events:?}"
    );
    if subject.carrier.is_connect() {
        let script = format!("track {}\nfirst 2 {refusal}\nlater 2 message a", subject.key("retried"));
        return assert_eq!(dispatcher.call(subject.call(script)).await.attempts, 3);
    }
    let script = format!(
        "track {}\nfirst 2 header grpc-status: 14\nfirst 2 header grpc-retry-pushback-ms: 1\nlater 2 echo-headers\nlater 2 ok",
        subject.key("retried")
    );
    let retried = dispatcher.call(subject.call(script)).await;
    assert_eq!(retried.attempts, 3);
    assert!(text(&retried).contains("grpc-previous-rpc-attempts: 2"));
    for script in ["trailers grpc-status: 14", "header grpc-status: 14\nheader grpc-retry-pushback-ms: -1"] {
        let outcome = dispatcher.call(subject.call(script)).await;
        assert_eq!((outcome.code(), outcome.attempts), (Code::Unavailable, 1), "{script}");
    }
}

/// Dropping one of three streams ends exactly that one at the server.
pub async fn cancelling_one_stream_leaves_the_others(subject: &Subject) {
    let keys = ["first", "second", "third"].map(|name| subject.key(name));
    let mut streams: Vec<_> = keys.iter().map(|key| subject.endless_stream(key)).collect();
    for event in future::join_all(streams.iter_mut().map(StreamExt::next)).await {
        assert!(matches!(event, Some(Event::Message(_))), "{event:?}");
    }
    drop(streams.remove(1));
    subject.until_open(&keys[1], 0).await;
    assert_eq!((subject.tally(&keys[0]).await.open, subject.tally(&keys[2]).await.open), (1, 1));
    drop(streams);
    subject.until_open(&keys[0], 0).await;
    subject.until_open(&keys[2], 0).await;
}

/// Each of many calls gets its own reply.
pub async fn replies_stay_with_their_calls(subject: &Subject) {
    let calls = (0..300).map(|index| subject.call(format!("sleep {}\nmessage {index}\nok", index % 3)));
    for (index, outcome) in subject.dispatcher.gather(calls).await.iter().enumerate() {
        assert_eq!(text(outcome), index.to_string());
    }
}

/// An address that cannot be used fails alone, and unsent.
pub async fn a_malformed_address_fails_alone(subject: &Subject) {
    let calls = [Call::new("not an address", METHOD, ""), subject.call("message a\nok")];
    let outcomes = subject.dispatcher.gather(calls).await;
    assert_eq!((outcomes[0].code(), outcomes[0].sent, outcomes[1].code()), (Code::InvalidArgument, false, Code::Ok));
}

/// Declares a module in which the table and each scenario is a test under `$test`, run on `$subject`.
///
/// That future gives a [`Subject`] and something to keep until the test ends.
#[macro_export]
macro_rules! conformance {
    ($name:ident, #[$test:meta], $subject:expr) => {
        mod $name {
            use super::*;

            #[$test]
            async fn every_reply_means_what_the_table_says() {
                let (subject, _kept) = $subject.await;
                $crate::table::check(&subject).await;
            }

            $crate::conformance!(@scenarios #[$test], $subject,
                requests_are_well_formed
                large_requests_arrive_whole
                timeouts_end_stalled_calls
                only_uncommitted_calls_are_retried
                cancelling_one_stream_leaves_the_others
                replies_stay_with_their_calls
                a_malformed_address_fails_alone
            );
        }
    };
    (@scenarios #[$test:meta], $subject:expr, $($scenario:ident)*) => {$(
        #[$test]
        async fn $scenario() {
            let (subject, _kept) = $subject.await;
            $crate::scenarios::$scenario(&subject).await;
        }
    )*};
}
