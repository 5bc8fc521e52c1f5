//! A method's name, tied to its request and reply types.

use crate::outcome::decode;
use crate::{Address, Batch, Broadcast, Call, Check, Method, Outcome, Status, StreamMessage, Verdict, encode};
use prost::Message;
use std::{fmt, marker::PhantomData};

/// A method that takes a `Request` and gives a `Reply`, both prost messages.
///
/// A reply that does not decode fails its call as INTERNAL, before retries, quorums and stops count it.
///
/// ```
/// use allcall_core::{TypedMethod, sim::{Script, Sim}};
///
/// // prost takes `String` for `google.protobuf.StringValue`.
/// const ECHO: TypedMethod<String, String> = TypedMethod::new("demo.Echo/Say");
///
/// let sim = Sim::new();
/// let client = sim.dispatcher(|attempt| Script::reply(attempt.request.clone()));
/// for outcome in sim.run(client.gather(ECHO.to_each(["a:1", "b:1"], &"hello".to_owned()))) {
///     assert_eq!(ECHO.reply(&outcome)?, "hello");
/// }
/// # Ok::<(), allcall_core::Status>(())
/// ```
///
/// A request of another type does not compile, and nor does taking the reply for another type:
///
/// ```compile_fail,E0308
/// # const ECHO: allcall_core::TypedMethod<String, String> = allcall_core::TypedMethod::new("demo.Echo/Say");
/// ECHO.call("a:1", &7u32);
/// ```
///
/// ```compile_fail,E0308
/// # const ECHO: allcall_core::TypedMethod<String, String> = allcall_core::TypedMethod::new("demo.Echo/Say");
/// # fn read(outcome: &allcall_core::Outcome) {
/// let count: &u32 = ECHO.reply(outcome).unwrap();
/// # }
/// ```
pub struct TypedMethod<Request, Reply> {
    name: &'static str,
    types: PhantomData<fn(Request) -> Reply>,
}

impl<Request: Message, Reply: Message + Default + 'static> TypedMethod<Request, Reply> {
    /// The method `pkg.Service/Method`.
    pub const fn new(name: &'static str) -> Self {
        Self { name, types: PhantomData }
    }

    /// Its name.
    pub fn method(&self) -> Method {
        self.name.into()
    }

    /// One call.
    pub fn call(&self, address: impl Into<Address>, request: &Request) -> Call {
        Call::new(address, self.name, encode(request)).check(Self::decoding())
    }

    /// A call to each address, all with the same request.
    pub fn to_each<A: Into<Broadcast<Address>>>(
        &self,
        addresses: A,
        request: &Request,
    ) -> impl ExactSizeIterator<Item = Call> + use<A, Request, Reply> {
        let batch = Batch::new(addresses, self.name, encode(request)).expect("one vector always broadcasts");
        let check = Self::decoding();
        batch.into_iter().map(move |call| call.check(check.clone()))
    }

    /// The reply of a unary call that this method made, or why the call failed.
    pub fn reply<'a>(&self, outcome: &'a Outcome) -> Result<&'a Reply, Status> {
        outcome.result.as_ref().map_err(Status::clone)?;
        outcome.value().ok_or_else(|| self.not_its_own())
    }

    /// A reply of a server stream that this method opened.
    pub fn message<'a>(&self, message: &'a StreamMessage) -> Result<&'a Reply, Status> {
        message.value().ok_or_else(|| self.not_its_own())
    }

    fn decoding() -> Check {
        Check::new(|reply| async move {
            // The decoded message is taken to be about as large as the encoded one.
            let size = reply.response.len();
            decode::<Reply>(reply.response)
                .map_or_else(Verdict::reject, |reply| Verdict::accept().with_value(reply, size))
        })
    }

    fn not_its_own(&self) -> Status {
        Status::invalid_argument(format!("this is not a reply to a call that the typed method {} made", self.name))
    }
}

impl<Request, Reply> Clone for TypedMethod<Request, Reply> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Request, Reply> Copy for TypedMethod<Request, Reply> {}

impl<Request, Reply> fmt::Debug for TypedMethod<Request, Reply> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TypedMethod").field(&self.name).finish()
    }
}
