"""What the bridge reads of an HloModuleProto. XLA gets the original bytes."""

from collections.abc import Sequence

from google.protobuf.message import DecodeError
from grpc import StatusCode

from .messages import ModuleOutline, ModuleSignature
from .refusal import Refusal
from .shapes import read_shape
from .values import Value


class Module:
    """A computation, with the shapes that go in and come out."""

    def __init__(self, serialised: bytes) -> None:
        try:
            signature, body = ModuleSignature.FromString(serialised), ModuleOutline.FromString(serialised)
        except DecodeError as error:
            raise Refusal("the computation is not a serialised HloModuleProto") from error
        if not signature.HasField("program_shape"):
            raise Refusal("the computation has no program shape")
        instructions = [one for computation in body.computations for one in computation.instructions]
        # Such a call names a function of the process that traced it, and crashes any other.
        if any(one.custom_call_target.startswith(("xla_python_", "xla_ffi_python_")) for one in instructions):
            message = "the computation calls back into Python, as jax.debug.print and jax.pure_callback do"
            raise Refusal(message, StatusCode.UNIMPLEMENTED)
        self.serialised = serialised
        self.parameters = [read_shape(shape) for shape in signature.program_shape.parameters]
        self.result = read_shape(signature.program_shape.result)
        self.outfeeds = [read_shape(one.outfeed_shape) for one in instructions if one.opcode == "outfeed"]

    def check(self, arguments: Sequence[Value]) -> None:
        """Refuses arguments of the wrong shapes. XLA itself compares only their sizes in bytes."""
        if len(arguments) != len(self.parameters):
            raise Refusal(f"the computation takes {len(self.parameters)} arguments, but got {len(arguments)}")
        for index, (argument, parameter) in enumerate(zip(arguments, self.parameters, strict=True)):
            if argument.shape != parameter:
                raise Refusal(f"argument {index} has the shape {argument.shape}, but the computation takes {parameter}")
