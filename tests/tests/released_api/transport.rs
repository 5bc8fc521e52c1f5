//! The released items of `allcall::transport` and `allcall::wire`.

use crate::*;
use allcall::transport::{Attempt, Endpoint, Failure, Piece, Progress, Replies, Reply, Stage};
use allcall::wire::{Body, Fields, HeaderLines, Part, Protocol, RequestBody, Response};
use allcall::{Address, BoxStream, Bytes, Metadata, Method, Status};

mod endpoint {
    use super::*;
    implements!(Endpoint: AutoTraits, Clone, Debug, PartialEq, Eq, Hash);
    fn host(this: &Endpoint) -> &str {
        this.host()
    }
    fn port(this: &Endpoint) -> u16 {
        this.port()
    }
    fn authority(this: &Endpoint) -> &str {
        this.authority()
    }
    fn path_prefix(this: &Endpoint) -> &str {
        this.path_prefix()
    }
    fn unix_path(this: &Endpoint) -> Option<&str> {
        this.unix_path()
    }
    fn pinned_ip(this: &Endpoint) -> Option<IpAddr> {
        this.pinned_ip()
    }
    fn uses_tls(this: &Endpoint, setting: Option<bool>) -> bool {
        this.uses_tls(setting)
    }
}

mod attempt {
    use super::*;
    implements!(Attempt: AutoTraits, Clone, Debug);
    fn fields(
        Attempt {
            address,
            method,
            request,
            metadata,
            timeout,
            previous_attempts,
            max_reply_size,
            gzip,
            keep_metadata,
            ..
        }: &Attempt,
    ) {
        let _: &Address = address;
        let _: &Method = method;
        let _: &Bytes = request;
        let _: &Metadata = metadata;
        let _: &Option<Duration> = timeout;
        let _: &u32 = previous_attempts;
        let _: &usize = max_reply_size;
        let _: &bool = gzip;
        let _: &bool = keep_metadata;
    }
    fn new(address: impl Into<Address>, method: impl Into<Method>, request: impl Into<Bytes>) -> Attempt {
        Attempt::new(address, method, request)
    }
    fn report(this: &Attempt, stage: Stage) {
        this.report(stage)
    }
    fn announce(this: &Attempt, reply_size: usize) {
        this.announce(reply_size)
    }
    fn stage(this: &Attempt) -> Stage {
        this.stage()
    }
}

mod stage {
    use super::*;
    implements!(Stage: AutoTraits, Clone, Copy, Debug, PartialEq, Eq);
    fn variants(this: Stage) {
        match this {
            Stage::Sent => {}
            Stage::Connecting => {}
            Stage::Queued => {}
            _ => {}
        }
    }
}

mod failure {
    use super::*;
    implements!(Failure: AutoTraits, Clone, Debug, PartialEq, Eq, Display, Error);
    fn fields(Failure { status, progress, from_server, headers, trailers, redial_after, .. }: &Failure) {
        let _: &Status = status;
        let _: &Progress = progress;
        let _: &bool = from_server;
        let _: &Metadata = headers;
        let _: &Metadata = trailers;
        let _: &Option<Duration> = redial_after;
    }
    fn new(status: Status, progress: Progress) -> Failure {
        Failure::new(status, progress)
    }
}

mod progress {
    use super::*;
    implements!(Progress: AutoTraits, Clone, Copy, Debug, PartialEq, Eq);
    fn variants(this: Progress) {
        match this {
            Progress::Rejected => {}
            Progress::NotConnected => {}
            Progress::Unprocessed => {}
            Progress::MaybeProcessed => {}
            Progress::Committed => {}
            _ => {}
        }
    }
    fn may_have_run(this: Progress) -> bool {
        this.may_have_run()
    }
}

use allcall::transport::Transport as _;

mod reply {
    use super::*;
    implements!(Reply: AutoTraits, Clone, Debug, Default, PartialEq, Eq);
    fn fields(Reply { message, headers, trailers, .. }: &Reply) {
        let _: &Bytes = message;
        let _: &Metadata = headers;
        let _: &Metadata = trailers;
    }
    fn new(message: impl Into<Bytes>) -> Reply {
        Reply::new(message)
    }
}

fn replies(value: Replies) -> BoxStream<'static, Result<Piece, Failure>> {
    value
}

mod piece {
    use super::*;
    implements!(Piece: AutoTraits, Clone, Debug, PartialEq, Eq);
    fn variants(this: Piece) {
        match this {
            Piece::Headers(value) => {
                let _: Metadata = value;
            }
            Piece::Message(value) => {
                let _: Bytes = value;
            }
            Piece::End(value) => {
                let _: Metadata = value;
            }
            _ => {}
        }
    }
}

mod fields {
    use super::*;
    fn get<'this, This: Fields>(this: &'this This, name: &str) -> Option<std::borrow::Cow<'this, [u8]>> {
        this.get(name)
    }
    fn for_each<This: Fields>(this: &This, visit: &mut dyn FnMut(&str, &[u8])) {
        this.for_each(visit)
    }
    pub(super) struct Least;
    impl Fields for Least {
        fn get(&self, _: &str) -> Option<std::borrow::Cow<'_, [u8]>> {
            unreachable!()
        }
        fn for_each(&self, _: &mut dyn FnMut(&str, &[u8])) {
            unreachable!()
        }
    }
    fn as_object(_: &dyn Fields) {}
    implements!(http::HeaderMap: Fields);
}

mod header_lines {
    use super::*;
    implements!(HeaderLines<'static>: AutoTraits, Clone, Copy, Fields);
    fn new<'a>(text: &'a [u8]) -> HeaderLines<'a> {
        <HeaderLines<'a>>::new(text)
    }
}

fn request_header_map(protocol: Protocol, attempt: &Attempt) -> Result<http::HeaderMap, Failure> {
    allcall::wire::request_header_map(protocol, attempt)
}

mod request_body {
    use super::*;
    implements!(RequestBody: AutoTraits, Clone, Debug, bytes::Buf);
    fn new(attempt: &Attempt) -> Result<RequestBody, Failure> {
        RequestBody::new(attempt)
    }
    fn to_vec(this: &RequestBody) -> Vec<u8> {
        this.to_vec()
    }
}

fn request_headers(protocol: Protocol, attempt: &Attempt, add: impl FnMut(&str, &str)) {
    allcall::wire::request_headers(protocol, attempt, add)
}

mod body {
    use super::*;
    fn poll_part<This: Body>(this: &mut This, cx: &mut Context<'_>) -> Poll<Part<This::Fields>> {
        this.poll_part(cx)
    }
    fn is_cross_origin<This: Body>(this: &This) -> bool {
        this.is_cross_origin()
    }
    pub(super) struct Least;
    impl Body for Least {
        type Fields = http::HeaderMap;
        fn poll_part(&mut self, _: &mut Context<'_>) -> Poll<Part<Self::Fields>> {
            unreachable!()
        }
    }
    struct Most;
    impl Body for Most {
        type Fields = http::HeaderMap;
        fn poll_part(&mut self, _: &mut Context<'_>) -> Poll<Part<Self::Fields>> {
            unreachable!()
        }
        fn is_cross_origin(&self) -> bool {
            unreachable!()
        }
    }
}

mod part {
    use super::*;
    implements!(Part<u8>: AutoTraits, Debug);
    fn variants<F>(this: Part<F>) {
        match this {
            Part::Data(value) => {
                let _: Bytes = value;
            }
            Part::Trailers(value) => {
                let _: F = value;
            }
            Part::End => {}
            Part::Broken(value) => {
                let _: Status = value;
            }
            _ => {}
        }
    }
}

mod response {
    use super::*;
    implements!(Response<super::body::Least>: AutoTraits);
    fn new<B: Body>(
        protocol: Protocol,
        attempt: &Attempt,
        http_status: u16,
        headers: B::Fields,
        body: B,
    ) -> Result<Response<B>, Failure> {
        <Response<B>>::new(protocol, attempt, http_status, headers, body)
    }
    async fn unary<B: Body>(this: Response<B>) -> Result<Reply, Failure> {
        this.unary().await
    }
    fn poll_unary<B: Body>(this: &mut Response<B>, cx: &mut Context<'_>) -> Poll<Result<Reply, Failure>> {
        this.poll_unary(cx)
    }
    fn stream<B: Body>(this: Response<B>) -> Replies
    where
        Response<B>: allcall_core::MaybeSend + 'static,
    {
        this.stream()
    }
}

fn reset_status(error_code: u32) -> Status {
    allcall::wire::reset_status(error_code)
}

mod protocol {
    use super::*;
    implements!(Protocol: AutoTraits, Clone, Copy, Debug, PartialEq, Eq);
    fn variants(this: Protocol) {
        match this {
            Protocol::Grpc => {}
            Protocol::GrpcWeb => {}
            _ => {}
        }
    }
}
