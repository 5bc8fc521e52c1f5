//! The browser's six connections to an origin.

use crate::{Origin, subject};
use allcall::{Client, Code, Dispatcher, Event, Fetch};
use allcall_conformance::{Carrier, Subject};
use futures_util::future::{self, Either};
use futures_util::{FutureExt, Stream, StreamExt};
use std::{pin::pin, time::Duration};
use wasm_bindgen_test::wasm_bindgen_test as test;

/// Opens `count` streams, and returns them once the first `open` have each had a message.
async fn streams(
    subject: &Subject,
    key: &str,
    count: usize,
    open: usize,
) -> Vec<impl Stream<Item = Event> + Unpin + use<>> {
    let mut streams: Vec<_> = (0..count).map(|_| subject.endless_stream(key)).collect();
    for (index, stream) in streams.iter_mut().enumerate() {
        match index < open {
            true => assert!(matches!(stream.next().await, Some(Event::Message(_)))),
            false => assert!(stream.next().now_or_never().is_none()),
        }
    }
    streams
}

#[test]
async fn five_hundred_calls_at_once_all_beat_a_timeout_of_one_second() {
    for carrier in [Carrier::Fetch, Carrier::TonicWeb] {
        let (subject, other_client) = (subject(carrier, Origin::Plain), subject(carrier, Origin::Plain));
        let key = subject.key("five-hundred");
        subject.tally(&key).await;
        // Together the calls need more than twice their timeout, and two clients share the connections.
        let batch = |subject: &Subject| {
            let dispatcher =
                subject.dispatcher.with(|options| options.concurrency(500).timeout(Duration::from_secs(1)));
            let calls = vec![subject.call(format!("track {key}\nsleep 25\nmessage a\nok")); 250];
            async move { dispatcher.responses(calls).await.unwrap().len() }
        };
        assert_eq!(future::join(batch(&subject), batch(&other_client)).await, (250, 250));
        assert_eq!(subject.tally(&key).await.started, 500);
    }
}

#[test]
async fn a_call_behind_seven_streams_waits_outside_its_timeout() {
    for carrier in [Carrier::Fetch, Carrier::TonicWeb] {
        let subject = subject(carrier, Origin::Plain);
        let key = subject.key("seven");
        let mut streams = streams(&subject, &key, 7, 6).await;
        let mut unary = pin!(subject.dispatcher.call(subject.call("message a\nok").timeout(Duration::from_secs(1))));
        assert!(matches!(future::select(&mut unary, pin!(subject.pause(1500))).await, Either::Right(_)));
        drop(streams.remove(0));
        assert_eq!(unary.await.code(), Code::Ok);
        assert!(matches!(streams[5].next().await, Some(Event::Message(_))));
        drop(streams);
        assert_eq!(subject.until_open(&key, 0).await.started, 7);
    }
}

#[test]
async fn a_call_that_is_stopped_in_the_queue_was_not_sent() {
    let subject = subject(Carrier::Fetch, Origin::Plain);
    let _streams = streams(&subject, "full", 6, 6).await;
    let dispatcher = subject.dispatcher.with(|options| options.deadline(Duration::from_millis(100)));
    let outcome = dispatcher.call(subject.call("message a\nok")).await;
    assert_eq!((outcome.code(), outcome.sent), (Code::DeadlineExceeded, false));
}

#[test]
async fn on_http2_seven_streams_and_a_call_all_run() {
    let subject = subject(Carrier::Fetch, Origin::SecureHttp2);
    let _streams = streams(&subject, "http2", 7, 7).await;
    assert_eq!(subject.tally("http2").await.open, 7);
}

/// The most calls that the server had open at once, after one call has shown what it speaks.
async fn most_at_once(subject: &Subject, key: &str) -> usize {
    const ALLOW: &str = "header timing-allow-origin: *\nmessage a\nok";
    subject.dispatcher.responses([subject.call(ALLOW)]).await.unwrap();
    let calls = vec![subject.call(format!("track {key}\nsleep 300\n{ALLOW}")).timeout(Duration::from_millis(1500)); 40];
    subject.dispatcher.responses(calls).await.unwrap();
    subject.tally(key).await.most_open
}

#[test]
async fn resource_timing_tells_http2_from_http1() {
    assert_eq!(most_at_once(&subject(Carrier::Fetch, Origin::SecureHttp1), "timed").await, 6);
    // Under another name the server is another origin, of which nothing is known yet.
    let mut http2 = subject(Carrier::Fetch, Origin::SecureHttp2);
    http2.server = http2.server.as_str().replace("127.0.0.1", "localhost").into();
    assert!(most_at_once(&http2, "timed").await > 6);
}

#[test]
async fn a_limit_that_is_given_holds() {
    let client = Client::builder().fetch(Fetch::new().per_origin(2)).build().unwrap();
    let subject = Subject { dispatcher: Dispatcher::clone(&client), ..subject(Carrier::Fetch, Origin::Plain) };
    subject.dispatcher.responses(vec![subject.call("track two\nsleep 100\nmessage a\nok"); 8]).await.unwrap();
    assert_eq!(subject.tally("two").await.most_open, 2);
}
