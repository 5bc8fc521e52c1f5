//! The released items of the crate's root.

use crate::*;
use allcall::transport::{Attempt, Endpoint, Failure, Replies, Reply};
use allcall::worker::WorkerService;
use allcall::{
    Address, Batch, BoxFuture, Broadcast, Bytes, Call, Calls, Cancel, Client, ClientBuilder, Clock, Code, Detail,
    Dispatcher, Event, Events, Metadata, Method, Options, Outcome, Outcomes, Registry, Resolver, Status, Stop,
    StreamMessage, TonicService, Transport,
};

mod address {
    use super::*;
    implements!(Address: AutoTraits, Clone, From<String>, From<SocketAddr>, FromStr<Err = Status>, PartialEq, Eq, Hash, Display, Debug);
    fn is_from_1<'r>(this: Address) -> impl From<&'r str> {
        this
    }
    fn is_from_2<'r>(this: Address) -> impl From<&'r String> {
        this
    }
    fn is_from_3<'r>(this: Address) -> impl From<&'r Address> {
        this
    }
    implements!(Broadcast<Address>: From<Address>);
    fn is_from_4<'r>(this: Broadcast<Address>) -> impl From<&'r Address> {
        this
    }
    fn spread(replicas: impl IntoIterator<Item = impl Into<Address>>) -> Address {
        Address::spread(replicas)
    }
    fn pinned_to(this: &Address, ip: IpAddr) -> Result<Address, Status> {
        this.pinned_to(ip)
    }
    fn as_str(this: &Address) -> &str {
        this.as_str()
    }
    fn endpoint(this: &Address) -> Result<&Endpoint, Status> {
        this.endpoint()
    }
    fn replicas(this: &Address) -> &[Address] {
        this.replicas()
    }
}

mod batch {
    use super::*;
    implements!(Batch: AutoTraits, Clone, Debug, IntoIterator<Item = Call, IntoIter = Calls>);
    fn new(
        addresses: impl Into<Broadcast<Address>>,
        methods: impl Into<Broadcast<Method>>,
        requests: impl Into<Broadcast<Bytes>>,
    ) -> Result<Batch, Status> {
        Batch::new(addresses, methods, requests)
    }
    fn cross(
        addresses: impl Into<Broadcast<Address>>,
        methods: impl Into<Broadcast<Method>>,
        requests: impl Into<Broadcast<Bytes>>,
    ) -> Result<Batch, Status> {
        Batch::cross(addresses, methods, requests)
    }
    fn len(this: &Batch) -> usize {
        this.len()
    }
    fn is_empty(this: &Batch) -> bool {
        this.is_empty()
    }
}

mod broadcast {
    use super::*;
    implements!(Broadcast<u8>: AutoTraits, Clone, Debug);
    fn variants<T>(this: Broadcast<T>) {
        match this {
            Broadcast::Scalar(value) => {
                let _: T = value;
            }
            Broadcast::Vector(value) => {
                let _: Vec<T> = value;
            }
        }
    }
    fn is_from_iterator_1<T, U: Into<T>>(this: Broadcast<T>) -> impl FromIterator<U> {
        this
    }
    implements!(Broadcast<Address>: From<Address>);
    implements!(Broadcast<Address>: From<Vec<Address>>);
    fn is_from_2<const N: usize>(this: Broadcast<Address>) -> impl From<[Address; N]> {
        this
    }
    fn is_from_3<'r>(this: Broadcast<Address>) -> impl From<&'r [Address]> {
        this
    }
    fn is_from_4<'r>(this: Broadcast<Address>) -> impl From<&'r Vec<Address>> {
        this
    }
    fn is_from_5<'r>(this: Broadcast<Address>) -> impl From<&'r Address> {
        this
    }
    fn is_from_6<'r>(this: Broadcast<Address>) -> impl From<Vec<&'r Address>> {
        this
    }
    fn is_from_7<'r, const N: usize>(this: Broadcast<Address>) -> impl From<[&'r Address; N]> {
        this
    }
    fn is_from_8<'r>(this: Broadcast<Address>) -> impl From<&'r [&'r Address]> {
        this
    }
    fn is_from_9<'r>(this: Broadcast<Address>) -> impl From<&'r Vec<&'r Address>> {
        this
    }
    fn is_from_10<'r>(this: Broadcast<Address>) -> impl From<&'r str> {
        this
    }
    fn is_from_11<'r>(this: Broadcast<Address>) -> impl From<Vec<&'r str>> {
        this
    }
    fn is_from_12<'r, const N: usize>(this: Broadcast<Address>) -> impl From<[&'r str; N]> {
        this
    }
    fn is_from_13<'r>(this: Broadcast<Address>) -> impl From<&'r [&'r str]> {
        this
    }
    fn is_from_14<'r>(this: Broadcast<Address>) -> impl From<&'r Vec<&'r str>> {
        this
    }
    implements!(Broadcast<Address>: From<String>);
    implements!(Broadcast<Address>: From<Vec<String>>);
    fn is_from_15<const N: usize>(this: Broadcast<Address>) -> impl From<[String; N]> {
        this
    }
    fn is_from_16<'r>(this: Broadcast<Address>) -> impl From<&'r [String]> {
        this
    }
    fn is_from_17<'r>(this: Broadcast<Address>) -> impl From<&'r Vec<String>> {
        this
    }
    fn is_from_18<'r>(this: Broadcast<Address>) -> impl From<&'r String> {
        this
    }
    fn is_from_19<'r>(this: Broadcast<Address>) -> impl From<Vec<&'r String>> {
        this
    }
    fn is_from_20<'r, const N: usize>(this: Broadcast<Address>) -> impl From<[&'r String; N]> {
        this
    }
    fn is_from_21<'r>(this: Broadcast<Address>) -> impl From<&'r [&'r String]> {
        this
    }
    fn is_from_22<'r>(this: Broadcast<Address>) -> impl From<&'r Vec<&'r String>> {
        this
    }
    implements!(Broadcast<Address>: From<SocketAddr>);
    implements!(Broadcast<Address>: From<Vec<SocketAddr>>);
    fn is_from_23<const N: usize>(this: Broadcast<Address>) -> impl From<[SocketAddr; N]> {
        this
    }
    fn is_from_24<'r>(this: Broadcast<Address>) -> impl From<&'r [SocketAddr]> {
        this
    }
    fn is_from_25<'r>(this: Broadcast<Address>) -> impl From<&'r Vec<SocketAddr>> {
        this
    }
    implements!(Broadcast<Method>: From<Method>);
    implements!(Broadcast<Method>: From<Vec<Method>>);
    fn is_from_26<const N: usize>(this: Broadcast<Method>) -> impl From<[Method; N]> {
        this
    }
    fn is_from_27<'r>(this: Broadcast<Method>) -> impl From<&'r [Method]> {
        this
    }
    fn is_from_28<'r>(this: Broadcast<Method>) -> impl From<&'r Vec<Method>> {
        this
    }
    fn is_from_29<'r>(this: Broadcast<Method>) -> impl From<&'r Method> {
        this
    }
    fn is_from_30<'r>(this: Broadcast<Method>) -> impl From<Vec<&'r Method>> {
        this
    }
    fn is_from_31<'r, const N: usize>(this: Broadcast<Method>) -> impl From<[&'r Method; N]> {
        this
    }
    fn is_from_32<'r>(this: Broadcast<Method>) -> impl From<&'r [&'r Method]> {
        this
    }
    fn is_from_33<'r>(this: Broadcast<Method>) -> impl From<&'r Vec<&'r Method>> {
        this
    }
    fn is_from_34<'r>(this: Broadcast<Method>) -> impl From<&'r str> {
        this
    }
    fn is_from_35<'r>(this: Broadcast<Method>) -> impl From<Vec<&'r str>> {
        this
    }
    fn is_from_36<'r, const N: usize>(this: Broadcast<Method>) -> impl From<[&'r str; N]> {
        this
    }
    fn is_from_37<'r>(this: Broadcast<Method>) -> impl From<&'r [&'r str]> {
        this
    }
    fn is_from_38<'r>(this: Broadcast<Method>) -> impl From<&'r Vec<&'r str>> {
        this
    }
    implements!(Broadcast<Method>: From<String>);
    implements!(Broadcast<Method>: From<Vec<String>>);
    fn is_from_39<const N: usize>(this: Broadcast<Method>) -> impl From<[String; N]> {
        this
    }
    fn is_from_40<'r>(this: Broadcast<Method>) -> impl From<&'r [String]> {
        this
    }
    fn is_from_41<'r>(this: Broadcast<Method>) -> impl From<&'r Vec<String>> {
        this
    }
    fn is_from_42<'r>(this: Broadcast<Method>) -> impl From<&'r String> {
        this
    }
    fn is_from_43<'r>(this: Broadcast<Method>) -> impl From<Vec<&'r String>> {
        this
    }
    fn is_from_44<'r, const N: usize>(this: Broadcast<Method>) -> impl From<[&'r String; N]> {
        this
    }
    fn is_from_45<'r>(this: Broadcast<Method>) -> impl From<&'r [&'r String]> {
        this
    }
    fn is_from_46<'r>(this: Broadcast<Method>) -> impl From<&'r Vec<&'r String>> {
        this
    }
    implements!(Broadcast<Bytes>: From<Bytes>);
    implements!(Broadcast<Bytes>: From<Vec<Bytes>>);
    fn is_from_47<const N: usize>(this: Broadcast<Bytes>) -> impl From<[Bytes; N]> {
        this
    }
    fn is_from_48<'r>(this: Broadcast<Bytes>) -> impl From<&'r [Bytes]> {
        this
    }
    fn is_from_49<'r>(this: Broadcast<Bytes>) -> impl From<&'r Vec<Bytes>> {
        this
    }
    implements!(Broadcast<Bytes>: From<Vec<u8>>);
    implements!(Broadcast<Bytes>: From<Vec<Vec<u8>>>);
    fn is_from_50<const N: usize>(this: Broadcast<Bytes>) -> impl From<[Vec<u8>; N]> {
        this
    }
    fn is_from_51<'r>(this: Broadcast<Bytes>) -> impl From<&'r [Vec<u8>]> {
        this
    }
    fn is_from_52<'r>(this: Broadcast<Bytes>) -> impl From<&'r Vec<Vec<u8>>> {
        this
    }
    implements!(Broadcast<Bytes>: From<&'static [u8]>);
    implements!(Broadcast<Bytes>: From<Vec<&'static [u8]>>);
    fn is_from_53<const N: usize>(this: Broadcast<Bytes>) -> impl From<[&'static [u8]; N]> {
        this
    }
    fn is_from_54<'r>(this: Broadcast<Bytes>) -> impl From<&'r [&'static [u8]]> {
        this
    }
    fn is_from_55<'r>(this: Broadcast<Bytes>) -> impl From<&'r Vec<&'static [u8]>> {
        this
    }
    implements!(Broadcast<Bytes>: From<&'static str>);
    implements!(Broadcast<Bytes>: From<Vec<&'static str>>);
    fn is_from_56<const N: usize>(this: Broadcast<Bytes>) -> impl From<[&'static str; N]> {
        this
    }
    fn is_from_57<'r>(this: Broadcast<Bytes>) -> impl From<&'r [&'static str]> {
        this
    }
    fn is_from_58<'r>(this: Broadcast<Bytes>) -> impl From<&'r Vec<&'static str>> {
        this
    }
    implements!(Broadcast<Bytes>: From<String>);
    implements!(Broadcast<Bytes>: From<Vec<String>>);
    fn is_from_59<const N: usize>(this: Broadcast<Bytes>) -> impl From<[String; N]> {
        this
    }
    fn is_from_60<'r>(this: Broadcast<Bytes>) -> impl From<&'r [String]> {
        this
    }
    fn is_from_61<'r>(this: Broadcast<Bytes>) -> impl From<&'r Vec<String>> {
        this
    }
}

mod call {
    use super::*;
    implements!(Call: Send, Sync, Unpin, Clone, Debug);
    fn new(address: impl Into<Address>, method: impl Into<Method>, request: impl Into<Bytes>) -> Call {
        Call::new(address, method, request)
    }
    fn metadata(this: Call, metadata: Metadata) -> Call {
        this.metadata(metadata)
    }
    fn timeout(this: Call, timeout: impl Into<Option<Duration>>) -> Call {
        this.timeout(timeout)
    }
    fn wait_for_ready(this: Call, wait: bool) -> Call {
        this.wait_for_ready(wait)
    }
    fn via(this: Call, transport: Arc<dyn Transport>) -> Call {
        this.via(transport)
    }
    fn unary(this: Call) -> Call {
        this.unary()
    }
    fn rejected(this: Call, status: Status) -> Call {
        this.rejected(status)
    }
}

mod calls {
    use super::*;
    implements!(Calls: AutoTraits, Clone, Debug, Iterator<Item = Call>, ExactSizeIterator);
}

mod cancel {
    use super::*;
    implements!(Cancel: AutoTraits, Clone, Default, Debug);
    fn new() -> Cancel {
        Cancel::new()
    }
    fn cancel(this: &Cancel) {
        this.cancel()
    }
    fn is_cancelled(this: &Cancel) -> bool {
        this.is_cancelled()
    }
    fn cancelled(this: &Cancel) -> impl Future<Output = ()> + Send + Unpin + use<> {
        send(this.cancelled())
    }
}

mod clock {
    use super::*;
    fn now<This: Clock>(this: &This) -> Duration {
        this.now()
    }
    fn sleep_until<This: Clock>(this: &This, time: Duration) -> BoxFuture<'static, ()> {
        this.sleep_until(time)
    }
    fn yield_now<This: Clock>(this: &This) -> BoxFuture<'static, ()> {
        this.yield_now()
    }
    fn seed<This: Clock>(this: &This) -> u64 {
        this.seed()
    }
    pub(super) struct Least;
    impl Clock for Least {
        fn now(&self) -> Duration {
            unreachable!()
        }
        fn sleep_until(&self, _: Duration) -> BoxFuture<'static, ()> {
            unreachable!()
        }
        fn yield_now(&self) -> BoxFuture<'static, ()> {
            unreachable!()
        }
        fn seed(&self) -> u64 {
            unreachable!()
        }
    }
    fn as_object(_: &dyn Clock) {}
}

mod code {
    use super::*;
    implements!(Code: AutoTraits, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, FromStr<Err = Status>);
    const _: () = assert!(Code::Ok as i64 == 0);
    const _: () = assert!(Code::Cancelled as i64 == 1);
    const _: () = assert!(Code::Unknown as i64 == 2);
    const _: () = assert!(Code::InvalidArgument as i64 == 3);
    const _: () = assert!(Code::DeadlineExceeded as i64 == 4);
    const _: () = assert!(Code::NotFound as i64 == 5);
    const _: () = assert!(Code::AlreadyExists as i64 == 6);
    const _: () = assert!(Code::PermissionDenied as i64 == 7);
    const _: () = assert!(Code::ResourceExhausted as i64 == 8);
    const _: () = assert!(Code::FailedPrecondition as i64 == 9);
    const _: () = assert!(Code::Aborted as i64 == 10);
    const _: () = assert!(Code::OutOfRange as i64 == 11);
    const _: () = assert!(Code::Unimplemented as i64 == 12);
    const _: () = assert!(Code::Internal as i64 == 13);
    const _: () = assert!(Code::Unavailable as i64 == 14);
    const _: () = assert!(Code::DataLoss as i64 == 15);
    const _: () = assert!(Code::Unauthenticated as i64 == 16);
    fn variants(this: Code) {
        match this {
            Code::Ok => {}
            Code::Cancelled => {}
            Code::Unknown => {}
            Code::InvalidArgument => {}
            Code::DeadlineExceeded => {}
            Code::NotFound => {}
            Code::AlreadyExists => {}
            Code::PermissionDenied => {}
            Code::ResourceExhausted => {}
            Code::FailedPrecondition => {}
            Code::Aborted => {}
            Code::OutOfRange => {}
            Code::Unimplemented => {}
            Code::Internal => {}
            Code::Unavailable => {}
            Code::DataLoss => {}
            Code::Unauthenticated => {}
        }
    }
    const _: [Code; 17] = Code::ALL;
    fn name(this: Code) -> &'static str {
        this.name()
    }
    fn from_number(number: i32) -> Option<Code> {
        Code::from_number(number)
    }
}

mod detail {
    use super::*;
    implements!(Detail: AutoTraits, Clone, PartialEq, Eq, prost::Message, Default, Debug);
    fn fields(Detail { type_url, value, .. }: &Detail) {
        let _: &String = type_url;
        let _: &Bytes = value;
    }
    fn new(type_url: impl Into<String>, value: impl Into<Bytes>) -> Detail {
        Detail::new(type_url, value)
    }
    fn type_name(this: &Detail) -> &str {
        this.type_name()
    }
}

/// A client has all of a dispatcher's methods.
mod client_as_dispatcher {
    use super::*;
    fn with_spawner(this: &Client, spawner: Arc<dyn allcall_core::Spawner>) -> Dispatcher {
        this.with_spawner(spawner)
    }
    fn registry(this: &Client) -> &Registry {
        this.registry()
    }
    fn clock(this: &Client) -> &Arc<dyn Clock> {
        this.clock()
    }
    async fn call(this: &Client, call: Call) -> Outcome {
        send(this.call(call)).await
    }
    async fn gather(this: &Client, calls: impl IntoIterator<Item = Call>) -> Vec<Outcome> {
        this.gather(calls).await
    }
    async fn responses(this: &Client, calls: impl IntoIterator<Item = Call>) -> Result<Vec<Bytes>, Status> {
        this.responses(calls).await
    }
    fn scatter<I: IntoIterator<Item = Call>>(
        this: &Client,
        calls: I,
    ) -> Outcomes<futures_util::stream::Iter<I::IntoIter>> {
        this.scatter::<I>(calls)
    }
    fn scatter_from<S: Stream<Item = Call>>(this: &Client, calls: S) -> Outcomes<S> {
        this.scatter_from::<S>(calls)
    }
    fn streams<I: IntoIterator<Item = Call>>(
        this: &Client,
        calls: I,
    ) -> Events<futures_util::stream::Iter<I::IntoIter>> {
        this.streams::<I>(calls)
    }
    fn streams_from<S: Stream<Item = Call>>(this: &Client, calls: S) -> Events<S> {
        this.streams_from::<S>(calls)
    }
}

mod dispatcher {
    use super::*;
    implements!(Dispatcher: Send, Sync, Unpin, Clone, Debug);
    fn new(registry: Registry, protocol: &str, clock: Arc<dyn Clock>) -> Result<Dispatcher, Status> {
        Dispatcher::new(registry, protocol, clock)
    }
    fn with_spawner(this: &Dispatcher, spawner: Arc<dyn allcall_core::Spawner>) -> Dispatcher {
        this.with_spawner(spawner)
    }
    fn with(this: &Dispatcher, change: impl FnOnce(Options) -> Options) -> Dispatcher {
        this.with(change)
    }
    fn registry(this: &Dispatcher) -> &Registry {
        this.registry()
    }
    fn clock(this: &Dispatcher) -> &Arc<dyn Clock> {
        this.clock()
    }
    async fn call(this: &Dispatcher, call: Call) -> Outcome {
        send(this.call(call)).await
    }
    async fn gather(this: &Dispatcher, calls: impl IntoIterator<Item = Call>) -> Vec<Outcome> {
        this.gather(calls).await
    }
    async fn responses(this: &Dispatcher, calls: impl IntoIterator<Item = Call>) -> Result<Vec<Bytes>, Status> {
        this.responses(calls).await
    }
    fn scatter<I: IntoIterator<Item = Call>>(
        this: &Dispatcher,
        calls: I,
    ) -> Outcomes<futures_util::stream::Iter<I::IntoIter>> {
        this.scatter::<I>(calls)
    }
    fn scatter_from<S: Stream<Item = Call>>(this: &Dispatcher, calls: S) -> Outcomes<S> {
        this.scatter_from::<S>(calls)
    }
    fn streams<I: IntoIterator<Item = Call>>(
        this: &Dispatcher,
        calls: I,
    ) -> Events<futures_util::stream::Iter<I::IntoIter>> {
        this.streams::<I>(calls)
    }
    fn streams_from<S: Stream<Item = Call>>(this: &Dispatcher, calls: S) -> Events<S> {
        this.streams_from::<S>(calls)
    }
}

mod event {
    use super::*;
    implements!(Event: AutoTraits, Clone, Debug);
    fn variants(this: Event) {
        match this {
            Event::Message(value) => {
                let _: StreamMessage = value;
            }
            Event::Outcome(value) => {
                let _: Outcome = value;
            }
            _ => {}
        }
    }
}

mod events {
    use super::*;
    implements!(Events<Empty<Call>>: Send, Unpin, Stream<Item = Event>);
    fn stopped<S: Stream<Item = Call>>(this: &Events<S>) -> Option<Stop> {
        this.stopped()
    }
}

mod metadata {
    use super::*;
    implements!(Metadata: AutoTraits, Clone, Default, PartialEq, Eq, Debug);
    const fn new() -> Metadata {
        Metadata::new()
    }
    fn append(this: &mut Metadata, name: &str, value: &str) -> Result<(), Status> {
        this.append(name, value)
    }
    fn append_bin(this: &mut Metadata, name: &str, value: &[u8]) -> Result<(), Status> {
        this.append_bin(name, value)
    }
    fn get<'this>(this: &'this Metadata, name: &str) -> Option<&'this str> {
        this.get(name)
    }
    fn get_bin(this: &Metadata, name: &str) -> Option<Vec<u8>> {
        this.get_bin(name)
    }
    fn iter(this: &Metadata) -> impl Iterator<Item = (&str, &str)> {
        send(this.iter())
    }
    fn is_empty(this: &Metadata) -> bool {
        this.is_empty()
    }
}

mod method {
    use super::*;
    implements!(Method: AutoTraits, Clone, PartialEq, Eq, Hash, From<String>, FromStr<Err = Status>, Display, Debug);
    implements!(Broadcast<Method>: From<Method>);
    fn is_from_1<'r>(this: Broadcast<Method>) -> impl From<&'r Method> {
        this
    }
    fn is_from_2<'r>(this: Method) -> impl From<&'r str> {
        this
    }
    fn is_from_3<'r>(this: Method) -> impl From<&'r String> {
        this
    }
    fn is_from_4<'r>(this: Method) -> impl From<&'r Method> {
        this
    }
    fn from_path(path: &str) -> Method {
        Method::from_path(path)
    }
    fn path(this: &Method) -> &str {
        this.path()
    }
    fn as_str(this: &Method) -> &str {
        this.as_str()
    }
    fn service(this: &Method) -> &str {
        this.service()
    }
    fn name(this: &Method) -> &str {
        this.name()
    }
}

mod options {
    use super::*;
    implements!(Options: Send, Sync, Unpin, Clone, Default, Debug);
    fn new() -> Options {
        Options::new()
    }
    fn concurrency(this: Options, limit: usize) -> Options {
        this.concurrency(limit)
    }
    fn per_address(this: Options, limit: usize) -> Options {
        this.per_address(limit)
    }
    fn window(this: Options, calls: usize) -> Options {
        this.window(calls)
    }
    fn buffer_size(this: Options, bytes: usize) -> Options {
        this.buffer_size(bytes)
    }
    fn timeout(this: Options, timeout: impl Into<Option<Duration>>) -> Options {
        this.timeout(timeout)
    }
    fn deadline(this: Options, deadline: impl Into<Option<Duration>>) -> Options {
        this.deadline(deadline)
    }
    fn max_reply_size(this: Options, bytes: usize) -> Options {
        this.max_reply_size(bytes)
    }
    fn wait_for_ready(this: Options, wait: bool) -> Options {
        this.wait_for_ready(wait)
    }
    fn stop_on_error(this: Options, stop: bool) -> Options {
        this.stop_on_error(stop)
    }
    fn unordered(this: Options, unordered: bool) -> Options {
        this.unordered(unordered)
    }
    fn finish_input(this: Options, finish: bool) -> Options {
        this.finish_input(finish)
    }
    fn gzip(this: Options, gzip: bool) -> Options {
        this.gzip(gzip)
    }
    fn keep_metadata(this: Options, keep: bool) -> Options {
        this.keep_metadata(keep)
    }
    fn metadata(this: Options, metadata: Metadata) -> Options {
        this.metadata(metadata)
    }
    fn metadata_with<Fetch>(
        this: Options,
        source: impl Fn() -> Fetch + allcall_core::MaybeSendSync + 'static,
    ) -> Options
    where
        Fetch: Future<Output = Result<Metadata, Status>> + allcall_core::MaybeSend + 'static,
    {
        this.metadata_with::<Fetch>(source)
    }
    fn retries(this: Options, retries: u32) -> Options {
        this.retries(retries)
    }
    fn retry_on(this: Options, codes: impl IntoIterator<Item = Code>) -> Options {
        this.retry_on(codes)
    }
    fn retry_throttle(this: Options, throttle: bool) -> Options {
        this.retry_throttle(throttle)
    }
    fn rate(this: Options, per_second: f64) -> Options {
        this.rate(per_second)
    }
    fn hedge(this: Options, delay: impl Into<Option<Duration>>) -> Options {
        this.hedge(delay)
    }
    fn quorum(this: Options, successes: impl Into<Option<u64>>) -> Options {
        this.quorum(successes)
    }
    fn cancel(this: Options, cancel: Cancel) -> Options {
        this.cancel(cancel)
    }
}

mod outcome {
    use super::*;
    implements!(Outcome: AutoTraits, Clone, Debug);
    fn fields(Outcome { index, address, method, result, sent, attempts, elapsed, headers, trailers, .. }: &Outcome) {
        let _: &u64 = index;
        let _: &Address = address;
        let _: &Method = method;
        let _: &Result<Bytes, Status> = result;
        let _: &bool = sent;
        let _: &u32 = attempts;
        let _: &Duration = elapsed;
        let _: &Metadata = headers;
        let _: &Metadata = trailers;
    }
    fn is_ok(this: &Outcome) -> bool {
        this.is_ok()
    }
    fn code(this: &Outcome) -> Code {
        this.code()
    }
    fn message(this: &Outcome) -> &str {
        this.message()
    }
    fn details(this: &Outcome) -> &[Detail] {
        this.details()
    }
    fn response(this: &Outcome) -> Option<&Bytes> {
        this.response()
    }
    fn decode<M: prost::Message + Default>(this: &Outcome) -> Result<M, Status> {
        this.decode::<M>()
    }
}

mod outcomes {
    use super::*;
    implements!(Outcomes<Empty<Call>>: Send, Unpin, Stream<Item = Outcome>);
    fn stopped<S: Stream<Item = Call>>(this: &Outcomes<S>) -> Option<Stop> {
        this.stopped()
    }
}

mod registry {
    use super::*;
    implements!(Registry: Send, Sync, Unpin, Clone, Default, Debug);
    fn new() -> Registry {
        Registry::new()
    }
    fn register(
        this: &mut Registry,
        name: impl Into<String>,
        factory: impl Fn() -> Result<Arc<dyn Transport>, Status> + allcall_core::MaybeSendSync + 'static,
    ) {
        this.register(name, factory)
    }
    fn alias(this: &mut Registry, name: impl Into<String>, existing: &str) -> Result<(), Status> {
        this.alias(name, existing)
    }
    fn get(this: &Registry, name: &str) -> Result<Arc<dyn Transport>, Status> {
        this.get(name)
    }
    fn names(this: &Registry) -> impl Iterator<Item = &str> {
        send(this.names())
    }
}

mod status {
    use super::*;
    implements!(Status: AutoTraits, Clone, PartialEq, Eq, Display, Debug, Error);
    fn new(code: Code, message: impl Into<String>) -> Status {
        Status::new(code, message)
    }
    fn invalid_argument(message: impl Into<String>) -> Status {
        Status::invalid_argument(message)
    }
    fn with_details(this: Status, details: Vec<Detail>) -> Status {
        this.with_details(details)
    }
    fn code(this: &Status) -> Code {
        this.code()
    }
    fn message(this: &Status) -> &str {
        this.message()
    }
    fn details(this: &Status) -> &[Detail] {
        this.details()
    }
}

mod stop {
    use super::*;
    implements!(Stop: AutoTraits, Clone, Copy, Debug, PartialEq, Eq);
    fn variants(this: Stop) {
        match this {
            Stop::Cancelled => {}
            Stop::Deadline => {}
            Stop::Error => {}
            Stop::QuorumReached => {}
            Stop::QuorumLost => {}
            Stop::Dropped => {}
            _ => {}
        }
    }
}

mod stream_message {
    use super::*;
    implements!(StreamMessage: AutoTraits, Clone, Debug);
    fn fields(StreamMessage { index, address, seq, response, .. }: &StreamMessage) {
        let _: &u64 = index;
        let _: &Address = address;
        let _: &u64 = seq;
        let _: &Bytes = response;
    }
    fn decode<M: prost::Message + Default>(this: &StreamMessage) -> Result<M, Status> {
        this.decode::<M>()
    }
}

mod transport {
    use super::*;
    fn unary<'life0, 'async_trait, This: Transport>(
        this: &'life0 This,
        attempt: Attempt,
    ) -> Pin<Box<dyn Future<Output = Result<Reply, Failure>> + Send + 'async_trait>>
    where
        This: 'async_trait,
        'life0: 'async_trait,
    {
        this.unary(attempt)
    }
    fn server_stream<'life0, 'async_trait, This: Transport>(
        this: &'life0 This,
        attempt: Attempt,
    ) -> Pin<Box<dyn Future<Output = Result<Replies, Failure>> + Send + 'async_trait>>
    where
        This: Sync + 'async_trait,
        'life0: 'async_trait,
    {
        this.server_stream(attempt)
    }
    pub(super) struct Least;
    impl Transport for Least {
        fn unary<'life0, 'async_trait>(
            &'life0 self,
            _: Attempt,
        ) -> Pin<Box<dyn Future<Output = Result<Reply, Failure>> + Send + 'async_trait>>
        where
            Self: 'async_trait,
            'life0: 'async_trait,
        {
            unreachable!()
        }
    }
    struct Most;
    impl Transport for Most {
        fn unary<'life0, 'async_trait>(
            &'life0 self,
            _: Attempt,
        ) -> Pin<Box<dyn Future<Output = Result<Reply, Failure>> + Send + 'async_trait>>
        where
            Self: 'async_trait,
            'life0: 'async_trait,
        {
            unreachable!()
        }
        fn server_stream<'life0, 'async_trait>(
            &'life0 self,
            _: Attempt,
        ) -> Pin<Box<dyn Future<Output = Result<Replies, Failure>> + Send + 'async_trait>>
        where
            Self: Sync + 'async_trait,
            'life0: 'async_trait,
        {
            unreachable!()
        }
    }
    fn as_object(_: &dyn Transport) {}
}

fn encode(message: &impl prost::Message) -> Bytes {
    allcall::encode(message)
}

fn encode_all<'a, M: prost::Message + 'a>(messages: impl IntoIterator<Item = &'a M>) -> Vec<Bytes> {
    allcall::encode_all::<M>(messages)
}

mod tonic_service {
    use super::*;
    implements!(TonicService<fn(&Address) -> Result<WorkerService, Status>>: AutoTraits, Transport, Debug);
    fn new<F, S>(service_for: F) -> TonicService<F>
    where
        F: Fn(&Address) -> Result<S, Status>,
    {
        <TonicService<F>>::new::<S>(service_for)
    }
}

mod resolver {
    use super::*;
    fn resolve<This: Resolver>(this: &This, host: String) -> BoxFuture<'static, std::io::Result<Vec<IpAddr>>> {
        this.resolve(host)
    }
    pub(super) struct Least;
    impl Resolver for Least {
        fn resolve(&self, _: String) -> BoxFuture<'static, std::io::Result<Vec<IpAddr>>> {
            unreachable!()
        }
    }
    fn as_object(_: &dyn Resolver) {}
    fn is_implemented_3<F, Lookup>(this: F) -> impl Resolver
    where
        F: Fn(String) -> Lookup + Send + Sync + 'static,
        Lookup: Future<Output = std::io::Result<Vec<IpAddr>>> + Send + 'static,
    {
        this
    }
}

mod client_builder {
    use super::*;
    implements!(ClientBuilder: Send, Sync, Unpin, Default, Debug);
    fn protocol(this: ClientBuilder, name: impl Into<String>) -> ClientBuilder {
        this.protocol(name)
    }
    fn register(
        this: ClientBuilder,
        name: impl Into<String>,
        factory: impl Fn() -> Result<Arc<dyn Transport>, Status> + Send + Sync + 'static,
    ) -> ClientBuilder {
        this.register(name, factory)
    }
    fn tls(this: ClientBuilder, tls: bool) -> ClientBuilder {
        this.tls(tls)
    }
    fn ca_file(this: ClientBuilder, path: impl Into<PathBuf>) -> ClientBuilder {
        this.ca_file(path)
    }
    fn ca_pem(this: ClientBuilder, pem: impl Into<Vec<u8>>) -> ClientBuilder {
        this.ca_pem(pem)
    }
    fn identity_files(this: ClientBuilder, certificate: impl Into<PathBuf>, key: impl Into<PathBuf>) -> ClientBuilder {
        this.identity_files(certificate, key)
    }
    fn identity_pem(this: ClientBuilder, certificate: impl Into<Vec<u8>>, key: impl Into<Vec<u8>>) -> ClientBuilder {
        this.identity_pem(certificate, key)
    }
    fn server_name(this: ClientBuilder, name: impl Into<String>) -> ClientBuilder {
        this.server_name(name)
    }
    fn insecure(this: ClientBuilder, insecure: bool) -> ClientBuilder {
        this.insecure(insecure)
    }
    fn connect_timeout(this: ClientBuilder, timeout: Duration) -> ClientBuilder {
        this.connect_timeout(timeout)
    }
    fn max_connections(this: ClientBuilder, limit: usize) -> ClientBuilder {
        this.max_connections(limit)
    }
    fn resolver(this: ClientBuilder, resolver: impl Resolver) -> ClientBuilder {
        this.resolver(resolver)
    }
    fn build(this: ClientBuilder) -> Result<Client, Status> {
        this.build()
    }
}

mod client {
    use super::*;
    implements!(Client: Send, Sync, Unpin, Clone, Debug, Default, std::ops::Deref<Target = Dispatcher>);
    fn new() -> Client {
        Client::new()
    }
    fn builder() -> ClientBuilder {
        Client::builder()
    }
    fn with(this: &Client, change: impl FnOnce(Options) -> Options) -> Client {
        this.with(change)
    }
    async fn each_ip(this: &Client, addresses: impl IntoIterator<Item = impl Into<Address>>) -> Vec<Address> {
        this.each_ip(addresses).await
    }
}
