//! The service's methods as a table: each request's path and response, and the handles that it makes.

use super::messages::{self, *};
use allcall_batch::Status;
use bytes::Bytes;
use prost::Message;

/// A method of `xla.XlaService`. It is implemented for the method's request type.
pub(super) trait Rpc: Message {
    const METHOD: &str;
    type Response: Response;
}

pub(super) trait Response: Message + Default {
    const NESTING: Nesting = Nesting::Flat;
    /// Lists the new handles in a response, for the kinds that bring any.
    const HANDLES: Option<fn(Bytes) -> Vec<i64>> = None;

    fn read(reply: Bytes) -> Result<Self, Status> {
        messages::decode(reply, Self::NESTING).map_err(bad_reply)
    }
}

macro_rules! methods {
    ($($name:ident($request:ty) -> $response:ty;)*) => {$(
        impl Rpc for $request {
            const METHOD: &str = concat!("xla.XlaService/", stringify!($name));
            type Response = $response;
        }
    )*};
}

methods! {
    TransferToClient(TransferToClientRequest) -> LiteralResponse;
    TransferToServer(TransferToServerRequest) -> TransferToServerResponse;
    TransferToInfeed(TransferToInfeedRequest) -> EmptyResponse;
    TransferFromOutfeed(TransferFromOutfeedRequest) -> LiteralResponse;
    ResetDevice(ResetDeviceRequest) -> EmptyResponse;
    ExecuteGraph(ExecuteGraphRequest) -> ExecuteResponse;
    ExecuteGraphParallel(ExecuteGraphParallelRequest) -> ExecuteParallelResponse;
    WaitForExecution(WaitForExecutionRequest) -> ExecuteResponse;
    DeconstructTuple(DeconstructTupleRequest) -> DeconstructTupleResponse;
    GetComputationGraphStats(ComputationGraphStatsRequest) -> ComputationStatsResponse;
    GetShape(GetShapeRequest) -> GetShapeResponse;
    GetDeviceHandles(GetDeviceHandlesRequest) -> GetDeviceHandlesResponse;
    CreateChannelHandle(CreateChannelHandleRequest) -> CreateChannelHandleResponse;
    ComputeConstantGraph(ComputeConstantGraphRequest) -> LiteralResponse;
    Unregister(UnregisterRequest) -> EmptyResponse;
}

impl Response for EmptyResponse {}
impl Response for ComputationStatsResponse {}
impl Response for GetDeviceHandlesResponse {}
impl Response for CreateChannelHandleResponse {}

impl Response for LiteralResponse {
    const NESTING: Nesting = Nesting::LiteralResponse;
}

impl Response for GetShapeResponse {
    const NESTING: Nesting = Nesting::ShapeResponse;
}

/// Lists the handles in each kind of response. A reply that does not decode counts as having none.
macro_rules! makes_handles {
    ($($response:ident => $handles:expr;)*) => {$(
        impl Response for $response {
            const HANDLES: Option<fn(Bytes) -> Vec<i64>> = Some(|reply| {
                let handles: fn(Self) -> Vec<Handle> = $handles;
                handles(Self::read(reply).unwrap_or_default()).iter().map(|handle| handle.handle).collect()
            });
        }
    )*};
}

makes_handles! {
    TransferToServerResponse => |response| Vec::from_iter(response.data);
    ExecuteResponse => |response| Vec::from_iter(response.output);
    ExecuteParallelResponse => |response| response.responses.iter().filter_map(|each| each.output).collect();
    DeconstructTupleResponse => |response| response.element_handles;
}
