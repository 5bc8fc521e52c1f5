"""Declares `Rpc` and `TryRpc` to a TensorFlow that no longer has them, as library functions of those names.

A node that uses such a function reaches its worker unchanged. An allcall worker runs the op and
ignores the function.
"""

import tensorflow as tf
from tensorflow.core.framework.function_pb2 import FunctionDef
from tensorflow.core.framework.graph_pb2 import GraphDef
from tensorflow.core.framework.node_def_pb2 import NodeDef

INPUTS = ("address", "method", "request")
OUTPUTS: dict[str, dict[str, tf.DType]] = {
    "Rpc": {"response": tf.string},
    "TryRpc": {"response": tf.string, "status_code": tf.int32, "status_message": tf.string},
}


def declare_ops(graph_def: GraphDef, device: str | None = None) -> GraphDef:
    """Returns a copy of a TensorFlow 1 graph that `tf.import_graph_def` accepts, though it uses `Rpc` or `TryRpc`.

    Args:
        graph_def: The graph, which is not changed.
        device: Where to put the nodes that make calls and name no job, such as `/job:allcall`. Without
            it, place them yourself, or import the graph under `tf.device`.
    """
    functions = graph_def.library.function
    names = {function.signature.name for function in functions}
    declared = GraphDef()
    declared.library.function.extend(_declaration(op) for op in OUTPUTS if op not in names)
    declared.MergeFrom(graph_def)
    if device is not None:
        functions_call = any(node.op in OUTPUTS for function in functions for node in function.node_def)
        for node in declared.node:
            # A function runs on the device of the node that calls it.
            if "job:" not in node.device and (node.op in OUTPUTS or functions_call and _uses_function(node, names)):
                node.device = device
    return declared


def _uses_function(node: NodeDef, names: set[str]) -> bool:
    return node.op in names or any(attr.HasField("func") or attr.list.func for attr in node.attr.values())


def _declaration(op: str) -> FunctionDef:
    function = FunctionDef()
    signature = function.signature
    signature.name = op
    # Otherwise the optimiser would merge two equal calls, or fold one into a constant.
    signature.is_stateful = True
    signature.attr.add(name="protocol", type="string").default_value.s = b""
    signature.attr.add(name="fail_fast", type="bool").default_value.b = True
    signature.attr.add(name="timeout_in_ms", type="int").default_value.i = 0
    for name in INPUTS:
        signature.input_arg.add(name=name, type=tf.string.as_datatype_enum)
    for position, (name, dtype) in enumerate(OUTPUTS[op].items()):
        signature.output_arg.add(name=name, type=dtype.as_datatype_enum)
        function.ret[name] = f"body:output:{position}"

    # If this body does run, on a TensorFlow worker, PyFunc fails with the token as its message.
    # The optimiser cannot fold a PyFunc or infer anything through it.
    body = function.node_def.add(name="body", op="PyFunc", input=INPUTS)
    body.attr["token"].s = f"{op} must be placed on an allcall worker".encode()
    body.attr["Tin"].list.type.extend(arg.type for arg in signature.input_arg)
    body.attr["Tout"].list.type.extend(arg.type for arg in signature.output_arg)
    # Otherwise the optimiser would put the body, or a renamed copy, in the node's place.
    function.attr["_noinline"].b = True
    function.attr["_nospecialize"].b = True
    return function
