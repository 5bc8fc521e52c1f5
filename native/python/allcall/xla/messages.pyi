from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ShapeProto(_message.Message):
    __slots__ = ("element_type", "dimensions", "tuple_shapes", "layout", "is_dynamic_dimension")
    ELEMENT_TYPE_FIELD_NUMBER: _ClassVar[int]
    DIMENSIONS_FIELD_NUMBER: _ClassVar[int]
    TUPLE_SHAPES_FIELD_NUMBER: _ClassVar[int]
    LAYOUT_FIELD_NUMBER: _ClassVar[int]
    IS_DYNAMIC_DIMENSION_FIELD_NUMBER: _ClassVar[int]
    element_type: int
    dimensions: _containers.RepeatedScalarFieldContainer[int]
    tuple_shapes: _containers.RepeatedCompositeFieldContainer[ShapeProto]
    layout: LayoutProto
    is_dynamic_dimension: _containers.RepeatedScalarFieldContainer[bool]
    def __init__(self, element_type: _Optional[int] = ..., dimensions: _Optional[_Iterable[int]] = ..., tuple_shapes: _Optional[_Iterable[_Union[ShapeProto, _Mapping]]] = ..., layout: _Optional[_Union[LayoutProto, _Mapping]] = ..., is_dynamic_dimension: _Optional[_Iterable[bool]] = ...) -> None: ...

class LayoutProto(_message.Message):
    __slots__ = ("minor_to_major", "padded_dimensions", "format")
    MINOR_TO_MAJOR_FIELD_NUMBER: _ClassVar[int]
    PADDED_DIMENSIONS_FIELD_NUMBER: _ClassVar[int]
    FORMAT_FIELD_NUMBER: _ClassVar[int]
    minor_to_major: _containers.RepeatedScalarFieldContainer[int]
    padded_dimensions: _containers.RepeatedScalarFieldContainer[int]
    format: int
    def __init__(self, minor_to_major: _Optional[_Iterable[int]] = ..., padded_dimensions: _Optional[_Iterable[int]] = ..., format: _Optional[int] = ...) -> None: ...

class LiteralProto(_message.Message):
    __slots__ = ("shape", "preds", "u8s", "s32s", "s64s", "u32s", "u64s", "f32s", "f64s", "tuple_literals", "f16s", "c64s", "bf16s", "s8s", "u16s", "s16s", "c128s")
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    PREDS_FIELD_NUMBER: _ClassVar[int]
    U8S_FIELD_NUMBER: _ClassVar[int]
    S32S_FIELD_NUMBER: _ClassVar[int]
    S64S_FIELD_NUMBER: _ClassVar[int]
    U32S_FIELD_NUMBER: _ClassVar[int]
    U64S_FIELD_NUMBER: _ClassVar[int]
    F32S_FIELD_NUMBER: _ClassVar[int]
    F64S_FIELD_NUMBER: _ClassVar[int]
    TUPLE_LITERALS_FIELD_NUMBER: _ClassVar[int]
    F16S_FIELD_NUMBER: _ClassVar[int]
    C64S_FIELD_NUMBER: _ClassVar[int]
    BF16S_FIELD_NUMBER: _ClassVar[int]
    S8S_FIELD_NUMBER: _ClassVar[int]
    U16S_FIELD_NUMBER: _ClassVar[int]
    S16S_FIELD_NUMBER: _ClassVar[int]
    C128S_FIELD_NUMBER: _ClassVar[int]
    shape: ShapeProto
    preds: _containers.RepeatedScalarFieldContainer[bool]
    u8s: bytes
    s32s: _containers.RepeatedScalarFieldContainer[int]
    s64s: _containers.RepeatedScalarFieldContainer[int]
    u32s: _containers.RepeatedScalarFieldContainer[int]
    u64s: _containers.RepeatedScalarFieldContainer[int]
    f32s: _containers.RepeatedScalarFieldContainer[float]
    f64s: _containers.RepeatedScalarFieldContainer[float]
    tuple_literals: _containers.RepeatedCompositeFieldContainer[LiteralProto]
    f16s: bytes
    c64s: _containers.RepeatedScalarFieldContainer[float]
    bf16s: bytes
    s8s: bytes
    u16s: bytes
    s16s: bytes
    c128s: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, shape: _Optional[_Union[ShapeProto, _Mapping]] = ..., preds: _Optional[_Iterable[bool]] = ..., u8s: _Optional[bytes] = ..., s32s: _Optional[_Iterable[int]] = ..., s64s: _Optional[_Iterable[int]] = ..., u32s: _Optional[_Iterable[int]] = ..., u64s: _Optional[_Iterable[int]] = ..., f32s: _Optional[_Iterable[float]] = ..., f64s: _Optional[_Iterable[float]] = ..., tuple_literals: _Optional[_Iterable[_Union[LiteralProto, _Mapping]]] = ..., f16s: _Optional[bytes] = ..., c64s: _Optional[_Iterable[float]] = ..., bf16s: _Optional[bytes] = ..., s8s: _Optional[bytes] = ..., u16s: _Optional[bytes] = ..., s16s: _Optional[bytes] = ..., c128s: _Optional[_Iterable[float]] = ...) -> None: ...

class ModuleSignature(_message.Message):
    __slots__ = ("program_shape",)
    PROGRAM_SHAPE_FIELD_NUMBER: _ClassVar[int]
    program_shape: ProgramShape
    def __init__(self, program_shape: _Optional[_Union[ProgramShape, _Mapping]] = ...) -> None: ...

class ProgramShape(_message.Message):
    __slots__ = ("parameters", "result")
    PARAMETERS_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    parameters: _containers.RepeatedCompositeFieldContainer[ShapeProto]
    result: ShapeProto
    def __init__(self, parameters: _Optional[_Iterable[_Union[ShapeProto, _Mapping]]] = ..., result: _Optional[_Union[ShapeProto, _Mapping]] = ...) -> None: ...

class ModuleOutline(_message.Message):
    __slots__ = ("computations",)
    class Computation(_message.Message):
        __slots__ = ("instructions",)
        INSTRUCTIONS_FIELD_NUMBER: _ClassVar[int]
        instructions: _containers.RepeatedCompositeFieldContainer[ModuleOutline.Instruction]
        def __init__(self, instructions: _Optional[_Iterable[_Union[ModuleOutline.Instruction, _Mapping]]] = ...) -> None: ...
    class Instruction(_message.Message):
        __slots__ = ("opcode", "custom_call_target", "outfeed_shape")
        OPCODE_FIELD_NUMBER: _ClassVar[int]
        CUSTOM_CALL_TARGET_FIELD_NUMBER: _ClassVar[int]
        OUTFEED_SHAPE_FIELD_NUMBER: _ClassVar[int]
        opcode: str
        custom_call_target: str
        outfeed_shape: ShapeProto
        def __init__(self, opcode: _Optional[str] = ..., custom_call_target: _Optional[str] = ..., outfeed_shape: _Optional[_Union[ShapeProto, _Mapping]] = ...) -> None: ...
    COMPUTATIONS_FIELD_NUMBER: _ClassVar[int]
    computations: _containers.RepeatedCompositeFieldContainer[ModuleOutline.Computation]
    def __init__(self, computations: _Optional[_Iterable[_Union[ModuleOutline.Computation, _Mapping]]] = ...) -> None: ...

class Handle(_message.Message):
    __slots__ = ("handle",)
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    handle: int
    def __init__(self, handle: _Optional[int] = ...) -> None: ...

class DeviceHandle(_message.Message):
    __slots__ = ("handle", "device_count")
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    DEVICE_COUNT_FIELD_NUMBER: _ClassVar[int]
    handle: int
    device_count: int
    def __init__(self, handle: _Optional[int] = ..., device_count: _Optional[int] = ...) -> None: ...

class ExecutionOptions(_message.Message):
    __slots__ = ("shape_with_output_layout", "seed", "device_handles")
    SHAPE_WITH_OUTPUT_LAYOUT_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    DEVICE_HANDLES_FIELD_NUMBER: _ClassVar[int]
    shape_with_output_layout: ShapeProto
    seed: int
    device_handles: _containers.RepeatedCompositeFieldContainer[DeviceHandle]
    def __init__(self, shape_with_output_layout: _Optional[_Union[ShapeProto, _Mapping]] = ..., seed: _Optional[int] = ..., device_handles: _Optional[_Iterable[_Union[DeviceHandle, _Mapping]]] = ...) -> None: ...

class ExecutionProfile(_message.Message):
    __slots__ = ("compilation_cache_hit", "compile_time_ms", "compute_cycle_count", "compute_time_ns", "compute_and_transfer_time_ns", "executable_size_in_bytes")
    COMPILATION_CACHE_HIT_FIELD_NUMBER: _ClassVar[int]
    COMPILE_TIME_MS_FIELD_NUMBER: _ClassVar[int]
    COMPUTE_CYCLE_COUNT_FIELD_NUMBER: _ClassVar[int]
    COMPUTE_TIME_NS_FIELD_NUMBER: _ClassVar[int]
    COMPUTE_AND_TRANSFER_TIME_NS_FIELD_NUMBER: _ClassVar[int]
    EXECUTABLE_SIZE_IN_BYTES_FIELD_NUMBER: _ClassVar[int]
    compilation_cache_hit: bool
    compile_time_ms: int
    compute_cycle_count: int
    compute_time_ns: int
    compute_and_transfer_time_ns: int
    executable_size_in_bytes: int
    def __init__(self, compilation_cache_hit: _Optional[bool] = ..., compile_time_ms: _Optional[int] = ..., compute_cycle_count: _Optional[int] = ..., compute_time_ns: _Optional[int] = ..., compute_and_transfer_time_ns: _Optional[int] = ..., executable_size_in_bytes: _Optional[int] = ...) -> None: ...

class ComputationStats(_message.Message):
    __slots__ = ("flop_count", "transcendental_count")
    FLOP_COUNT_FIELD_NUMBER: _ClassVar[int]
    TRANSCENDENTAL_COUNT_FIELD_NUMBER: _ClassVar[int]
    flop_count: float
    transcendental_count: float
    def __init__(self, flop_count: _Optional[float] = ..., transcendental_count: _Optional[float] = ...) -> None: ...

class EmptyResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class LiteralResponse(_message.Message):
    __slots__ = ("literal",)
    LITERAL_FIELD_NUMBER: _ClassVar[int]
    literal: LiteralProto
    def __init__(self, literal: _Optional[_Union[LiteralProto, _Mapping]] = ...) -> None: ...

class TransferToClientRequest(_message.Message):
    __slots__ = ("data", "shape_with_layout")
    DATA_FIELD_NUMBER: _ClassVar[int]
    SHAPE_WITH_LAYOUT_FIELD_NUMBER: _ClassVar[int]
    data: Handle
    shape_with_layout: ShapeProto
    def __init__(self, data: _Optional[_Union[Handle, _Mapping]] = ..., shape_with_layout: _Optional[_Union[ShapeProto, _Mapping]] = ...) -> None: ...

class TransferToServerRequest(_message.Message):
    __slots__ = ("literal", "device_handle")
    LITERAL_FIELD_NUMBER: _ClassVar[int]
    DEVICE_HANDLE_FIELD_NUMBER: _ClassVar[int]
    literal: LiteralProto
    device_handle: DeviceHandle
    def __init__(self, literal: _Optional[_Union[LiteralProto, _Mapping]] = ..., device_handle: _Optional[_Union[DeviceHandle, _Mapping]] = ...) -> None: ...

class TransferToServerResponse(_message.Message):
    __slots__ = ("data",)
    DATA_FIELD_NUMBER: _ClassVar[int]
    data: Handle
    def __init__(self, data: _Optional[_Union[Handle, _Mapping]] = ...) -> None: ...

class TransferToInfeedRequest(_message.Message):
    __slots__ = ("literal", "replica_id", "device_handle")
    LITERAL_FIELD_NUMBER: _ClassVar[int]
    REPLICA_ID_FIELD_NUMBER: _ClassVar[int]
    DEVICE_HANDLE_FIELD_NUMBER: _ClassVar[int]
    literal: LiteralProto
    replica_id: int
    device_handle: DeviceHandle
    def __init__(self, literal: _Optional[_Union[LiteralProto, _Mapping]] = ..., replica_id: _Optional[int] = ..., device_handle: _Optional[_Union[DeviceHandle, _Mapping]] = ...) -> None: ...

class TransferFromOutfeedRequest(_message.Message):
    __slots__ = ("shape_with_layout", "replica_id", "device_handle")
    SHAPE_WITH_LAYOUT_FIELD_NUMBER: _ClassVar[int]
    REPLICA_ID_FIELD_NUMBER: _ClassVar[int]
    DEVICE_HANDLE_FIELD_NUMBER: _ClassVar[int]
    shape_with_layout: ShapeProto
    replica_id: int
    device_handle: DeviceHandle
    def __init__(self, shape_with_layout: _Optional[_Union[ShapeProto, _Mapping]] = ..., replica_id: _Optional[int] = ..., device_handle: _Optional[_Union[DeviceHandle, _Mapping]] = ...) -> None: ...

class ResetDeviceRequest(_message.Message):
    __slots__ = ("device_handle",)
    DEVICE_HANDLE_FIELD_NUMBER: _ClassVar[int]
    device_handle: DeviceHandle
    def __init__(self, device_handle: _Optional[_Union[DeviceHandle, _Mapping]] = ...) -> None: ...

class ExecuteGraphRequest(_message.Message):
    __slots__ = ("computation", "arguments", "execution_options")
    COMPUTATION_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    EXECUTION_OPTIONS_FIELD_NUMBER: _ClassVar[int]
    computation: bytes
    arguments: _containers.RepeatedCompositeFieldContainer[Handle]
    execution_options: ExecutionOptions
    def __init__(self, computation: _Optional[bytes] = ..., arguments: _Optional[_Iterable[_Union[Handle, _Mapping]]] = ..., execution_options: _Optional[_Union[ExecutionOptions, _Mapping]] = ...) -> None: ...

class ExecuteResponse(_message.Message):
    __slots__ = ("output", "profile")
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    PROFILE_FIELD_NUMBER: _ClassVar[int]
    output: Handle
    profile: ExecutionProfile
    def __init__(self, output: _Optional[_Union[Handle, _Mapping]] = ..., profile: _Optional[_Union[ExecutionProfile, _Mapping]] = ...) -> None: ...

class ExecuteGraphParallelRequest(_message.Message):
    __slots__ = ("requests",)
    REQUESTS_FIELD_NUMBER: _ClassVar[int]
    requests: _containers.RepeatedCompositeFieldContainer[ExecuteGraphRequest]
    def __init__(self, requests: _Optional[_Iterable[_Union[ExecuteGraphRequest, _Mapping]]] = ...) -> None: ...

class ExecuteParallelResponse(_message.Message):
    __slots__ = ("responses",)
    RESPONSES_FIELD_NUMBER: _ClassVar[int]
    responses: _containers.RepeatedCompositeFieldContainer[ExecuteResponse]
    def __init__(self, responses: _Optional[_Iterable[_Union[ExecuteResponse, _Mapping]]] = ...) -> None: ...

class WaitForExecutionRequest(_message.Message):
    __slots__ = ("execution",)
    EXECUTION_FIELD_NUMBER: _ClassVar[int]
    execution: Handle
    def __init__(self, execution: _Optional[_Union[Handle, _Mapping]] = ...) -> None: ...

class DeconstructTupleRequest(_message.Message):
    __slots__ = ("tuple_handle",)
    TUPLE_HANDLE_FIELD_NUMBER: _ClassVar[int]
    tuple_handle: Handle
    def __init__(self, tuple_handle: _Optional[_Union[Handle, _Mapping]] = ...) -> None: ...

class DeconstructTupleResponse(_message.Message):
    __slots__ = ("element_handles",)
    ELEMENT_HANDLES_FIELD_NUMBER: _ClassVar[int]
    element_handles: _containers.RepeatedCompositeFieldContainer[Handle]
    def __init__(self, element_handles: _Optional[_Iterable[_Union[Handle, _Mapping]]] = ...) -> None: ...

class ComputationGraphStatsRequest(_message.Message):
    __slots__ = ("computation",)
    COMPUTATION_FIELD_NUMBER: _ClassVar[int]
    computation: bytes
    def __init__(self, computation: _Optional[bytes] = ...) -> None: ...

class ComputationStatsResponse(_message.Message):
    __slots__ = ("stats",)
    STATS_FIELD_NUMBER: _ClassVar[int]
    stats: ComputationStats
    def __init__(self, stats: _Optional[_Union[ComputationStats, _Mapping]] = ...) -> None: ...

class GetShapeRequest(_message.Message):
    __slots__ = ("data",)
    DATA_FIELD_NUMBER: _ClassVar[int]
    data: Handle
    def __init__(self, data: _Optional[_Union[Handle, _Mapping]] = ...) -> None: ...

class GetShapeResponse(_message.Message):
    __slots__ = ("shape",)
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    shape: ShapeProto
    def __init__(self, shape: _Optional[_Union[ShapeProto, _Mapping]] = ...) -> None: ...

class GetDeviceHandlesRequest(_message.Message):
    __slots__ = ("device_count",)
    DEVICE_COUNT_FIELD_NUMBER: _ClassVar[int]
    device_count: int
    def __init__(self, device_count: _Optional[int] = ...) -> None: ...

class GetDeviceHandlesResponse(_message.Message):
    __slots__ = ("device_handles",)
    DEVICE_HANDLES_FIELD_NUMBER: _ClassVar[int]
    device_handles: _containers.RepeatedCompositeFieldContainer[DeviceHandle]
    def __init__(self, device_handles: _Optional[_Iterable[_Union[DeviceHandle, _Mapping]]] = ...) -> None: ...

class CreateChannelHandleRequest(_message.Message):
    __slots__ = ("channel_type",)
    CHANNEL_TYPE_FIELD_NUMBER: _ClassVar[int]
    channel_type: int
    def __init__(self, channel_type: _Optional[int] = ...) -> None: ...

class CreateChannelHandleResponse(_message.Message):
    __slots__ = ("channel",)
    CHANNEL_FIELD_NUMBER: _ClassVar[int]
    channel: Handle
    def __init__(self, channel: _Optional[_Union[Handle, _Mapping]] = ...) -> None: ...

class ComputeConstantGraphRequest(_message.Message):
    __slots__ = ("computation", "output_layout")
    COMPUTATION_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_LAYOUT_FIELD_NUMBER: _ClassVar[int]
    computation: bytes
    output_layout: LayoutProto
    def __init__(self, computation: _Optional[bytes] = ..., output_layout: _Optional[_Union[LayoutProto, _Mapping]] = ...) -> None: ...

class UnregisterRequest(_message.Message):
    __slots__ = ("data",)
    DATA_FIELD_NUMBER: _ClassVar[int]
    data: _containers.RepeatedCompositeFieldContainer[Handle]
    def __init__(self, data: _Optional[_Iterable[_Union[Handle, _Mapping]]] = ...) -> None: ...

class GetUsageRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetUsageResponse(_message.Message):
    __slots__ = ("handles", "bytes", "running")
    HANDLES_FIELD_NUMBER: _ClassVar[int]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    RUNNING_FIELD_NUMBER: _ClassVar[int]
    handles: int
    bytes: int
    running: int
    def __init__(self, handles: _Optional[int] = ..., bytes: _Optional[int] = ..., running: _Optional[int] = ...) -> None: ...
