"""Everything that XLA does, and the only module that touches jaxlib. Its methods block."""

import functools
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import jax
import jax.extend.backend
import numpy as np
from grpc import StatusCode
from jaxlib import _jax, xla_client
from jaxlib.cpu import _lapack

from .messages import ComputationStats, ExecutionProfile
from .module import Module
from .refusal import Refusal
from .shapes import ArrayShape, Shape, TupleShape, byte_size, leaves
from .values import TOKEN, Value

_CACHED_PROGRAMS = 32

# These parts of jaxlib are private, and its stubs do not match them.
_native: Any = _jax
_client: Any = xla_client


class Backend:
    """XLA's CPU compiler and runtime. A process can have only one."""

    def __init__(self, devices: int, max_bytes: int) -> None:
        config: Any = jax.config
        config.update("jax_platforms", "cpu")
        config.update("jax_num_cpu_devices", devices)
        # Otherwise JAX narrows 64-bit arguments.
        config.update("jax_enable_x64", True)
        # JAX does this as it lowers linear algebra. Without it, such a module calls a null pointer.
        _lapack.initialize()
        self._backend: Any = jax.extend.backend.get_backend()
        self._devices = self._backend.devices()
        self._max_bytes = max_bytes
        self._compiled = functools.lru_cache(_CACHED_PROGRAMS)(self._compile)
        self.device_count = devices

    def execute(self, module: Module, arguments: Sequence[Value], device: int) -> tuple[Value, ExecutionProfile]:
        """Compiles `module` unless it is cached, and runs it."""
        self._check_size("result", byte_size(module.result))
        asked = time.perf_counter_ns()
        with _xla_errors():
            program, compiled = self._compiled(module.serialised, device)
            ready = time.perf_counter_ns()
            inputs = [jax.device_put(array, self._devices[device]) for value in arguments for array in value.arrays]
            started = time.perf_counter_ns()
            outputs = zip(leaves(module.result), program.execute(inputs), strict=True)
            arrays = tuple(np.asarray(out) if isinstance(leaf, ArrayShape) else TOKEN for leaf, out in outputs)
        ended = time.perf_counter_ns()
        for leaf, array in zip(leaves(module.result), arrays, strict=True):
            if isinstance(leaf, ArrayShape) and (array.dtype, array.shape) != (leaf.element.dtype, leaf.dimensions):
                raise Refusal(f"the program shape promises {leaf}, but the computation gave {array.dtype}{array.shape}")
        profile = ExecutionProfile(
            compilation_cache_hit=compiled < asked,
            compile_time_ms=(ready - asked) // 1_000_000,
            compute_time_ns=ended - started,
            compute_and_transfer_time_ns=ended - ready,
        )
        return Value(module.result, arrays), profile

    def stats(self, module: bytes) -> ComputationStats:
        """XLA's count of the operations in `module`."""
        with _xla_errors():
            costs = _native.hlo_module_cost_analysis(self._backend, _client.XlaComputation(module).as_hlo_module())
        return ComputationStats(flop_count=costs.get("flops", 0), transcendental_count=costs.get("transcendentals", 0))

    def infeed(self, value: Value, device: int) -> None:
        """Queues `value` for the device's next infeed instruction."""
        _check_feed(value.shape)
        with _xla_errors():
            self._devices[device].transfer_to_infeed(
                value.arrays if isinstance(value.shape, TupleShape) else value.arrays[0]
            )

    def outfeed(self, shape: Shape, device: int) -> Value:
        """Waits for the device's next outfeed instruction, which must have this shape. Nothing can interrupt it."""
        _check_feed(shape)
        arrays = [leaf for leaf in leaves(shape) if isinstance(leaf, ArrayShape)]
        flat = _client.Shape.tuple_shape([_client.Shape.array_shape(a.element.dtype, a.dimensions) for a in arrays])
        with _xla_errors():
            taken = self._devices[device].transfer_from_outfeed(flat.with_major_to_minor_layout_if_absent())
        return Value(shape, tuple(taken))

    def _compile(self, module: bytes, device: int) -> tuple[Any, int]:
        """The program, and when it was made."""
        options = _client.CompileOptions()
        options.device_assignment = _client.DeviceAssignment.create(np.array([[self._devices[device].id]]))
        source = _native.mlir.xla_computation_to_mlir_module(_client.XlaComputation(module))
        program = self._backend.compile_and_load(source, _client.DeviceList((self._devices[device],)), options)
        self._check_size("working memory", program.get_compiled_memory_stats().temp_size_in_bytes)
        return program, time.perf_counter_ns()

    def _check_size(self, what: str, size: int) -> None:
        if size > self._max_bytes:
            message = f"the computation's {what} takes {size} bytes, more than {self._max_bytes} (--max-memory)"
            raise Refusal(message, StatusCode.RESOURCE_EXHAUSTED)


def _check_feed(shape: Shape) -> None:
    if not all(isinstance(leaf, ArrayShape) for leaf in leaves(shape)):
        raise Refusal(f"a feed cannot carry a token, as {shape} does")


@contextmanager
def _xla_errors() -> Iterator[None]:
    """Passes XLA's errors on. Their text starts with the name of a status code, and UNKNOWN stands for bad HLO."""
    try:
        yield
    except (RuntimeError, ValueError) as error:
        name, _, rest = str(error).partition(": ")
        if name in StatusCode.__members__ and name not in ("OK", "UNKNOWN"):
            raise Refusal(f"XLA: {rest}", StatusCode[name]) from error
        raise Refusal(f"XLA: {error}") from error
