"""`rpc` and `try_rpc`, with the arguments that they had in `tf.contrib.rpc`."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt
import tensorflow as tf
from tensorflow.core.framework.attr_value_pb2 import AttrValue
from tensorflow.core.framework.graph_pb2 import GraphDef

from ._library import INPUTS, OUTPUTS, declare_ops

Strings: TypeAlias = str | bytes | Sequence[str | bytes] | npt.NDArray[np.generic] | tf.Tensor


class TryRpcResult(NamedTuple):
    """The outcome of each call. All three tensors have the same shape."""

    response: tf.Tensor
    """The encoded responses, empty where a call failed."""
    status_code: tf.Tensor
    """The gRPC status codes, as int32."""
    status_message: tf.Tensor
    """The status messages, empty where a call succeeded."""


def rpc(
    address: Strings,
    method: Strings,
    request: Strings,
    protocol: str | bytes = "grpc",
    fail_fast: bool = True,
    timeout_in_ms: int = 0,
    name: str | None = None,
) -> tf.Tensor:
    """Makes a batch of calls and returns the encoded responses. If any call fails, so does the step.

    Use it in graph mode, under a `tf.device` that names an allcall worker. Each of the first three
    arguments is a scalar, which serves for every call, or a vector with one entry for each.

    Args:
        address: Where to call, as `host:port`.
        method: What to call, as `/package.Service/Method`.
        request: The encoded requests, such as those from `tf.io.encode_proto`.
        protocol: One of the worker's protocols.
        fail_fast: If false, a call waits for a server that is down.
        timeout_in_ms: The time for each call; 0 is no limit.
        name: The node's name.

    Raises:
        RuntimeError: In eager mode.
        ValueError: If the arguments' shapes cannot fit together.
    """
    return _add_node("Rpc", (address, method, request), protocol, fail_fast, timeout_in_ms, name)[0]


def try_rpc(
    address: Strings,
    method: Strings,
    request: Strings,
    protocol: str | bytes = "grpc",
    fail_fast: bool = True,
    timeout_in_ms: int = 0,
    name: str | None = None,
) -> TryRpcResult:
    """As `rpc`, but a call that fails gives its status and does not fail the step."""
    return TryRpcResult(*_add_node("TryRpc", (address, method, request), protocol, fail_fast, timeout_in_ms, name))


def _add_node(
    op: str, arguments: Sequence[Strings], protocol: str | bytes, fail_fast: bool, timeout_in_ms: int, name: str | None
) -> list[tf.Tensor]:
    # Inside a tf.function this asks about its caller, since a function that is called eagerly cannot reach a worker.
    if tf.compat.v1.executing_eagerly_outside_functions():
        raise RuntimeError(
            f"{op} needs graph mode: build it under `with tf.Graph().as_default():` and run it in a "
            "tf.compat.v1.Session, as an allcall worker does not serve eager execution"
        )
    graph = tf.compat.v1.get_default_graph()
    with tf.init_scope():
        _declare_in_default_graph()
    _declare_in_default_graph()
    with graph.name_scope(name or op) as scope:
        inputs = [tf.convert_to_tensor(value, tf.string, name=n) for n, value in zip(INPUTS, arguments, strict=True)]
        shape = _common_shape(inputs)
        attrs = {
            "protocol": AttrValue(s=tf.compat.as_bytes(protocol)),
            "fail_fast": AttrValue(b=fail_fast),
            "timeout_in_ms": AttrValue(i=timeout_in_ms),
        }
        outputs: list[tf.Tensor] = graph.create_op(
            op, inputs, list(OUTPUTS[op].values()), name=scope, attrs=attrs
        ).outputs
    for output in outputs:
        output.set_shape(shape)
    return outputs


def _declare_in_default_graph() -> None:
    # Keep the graph's version. Importing an older one would lower it, and change how its other ops behave.
    empty = GraphDef(versions=tf.compat.v1.get_default_graph().graph_def_versions)
    # This can be repeated, since a graph ignores a function that it already has.
    tf.import_graph_def(declare_ops(empty), name="")


def _common_shape(inputs: Sequence[tf.Tensor]) -> tf.TensorShape:
    vector = None
    for name, tensor in zip(INPUTS, inputs, strict=True):
        if (tensor.shape.rank or 0) > 1:
            raise ValueError(f"{name} must be a scalar or vector, but has the shape {tensor.shape}")
        if tensor.shape.rank == 1:
            vector = tensor.shape.merge_with(vector)
    if vector is not None:
        return vector
    return tf.TensorShape([] if all(tensor.shape.rank == 0 for tensor in inputs) else None)
