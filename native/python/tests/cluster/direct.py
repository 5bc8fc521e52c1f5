"""A plain gRPC client for a worker, be it TensorFlow's or allcall's."""

from typing import Any

import grpc
import tensorflow as tf
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import Message
from tensorflow.core.framework.attr_value_pb2 import AttrValue
from tensorflow.core.framework.graph_pb2 import GraphDef

# The wheel has no Python modules for these messages. A field is `number:name:type`, with `*` if it repeats.
SESSION = "session_handle:string"
MESSAGES = {
    "Named": "1:name:string 2:tensor:.tensorflow.TensorProto",
    "ExecOpts": "1:record_costs:bool 3:record_timeline:bool",
    "GetStatusResponse": "1:devices:.tensorflow.DeviceAttributes*",
    "CreateWorkerSessionRequest": f"1:{SESSION} 2:server_def:.tensorflow.ServerDef "
    "5:master_task:string 6:incarnation:int64",
    "DeleteWorkerSessionRequest": f"1:{SESSION}",
    "RegisterGraphRequest": f"1:{SESSION} 2:graph_def:.tensorflow.GraphDef 4:options:.tensorflow.GraphOptions "
    "5:debug:.tensorflow.DebugOptions 6:created:bool",
    "RegisterGraphResponse": "1:graph_handle:string",
    "DeregisterGraphRequest": "1:graph_handle:string",
    "RunGraphRequest": "1:graph_handle:string 2:step_id:int64 3:send:Named* 4:recv_key:string* 5:exec_opts:ExecOpts "
    f"8:{SESSION} 6:is_partial:bool 9:errors_in_body:bool 10:created:bool 11:request_id:int64",
    "RunGraphResponse": "1:recv:Named* 3:cost_graph:.tensorflow.CostGraphDef 5:status_code:int32",
    "RecvTensorRequest": "1:step_id:int64 2:rendezvous_key:string 7:request_id:int64",
    "RecvTensorResponse": "1:tensor:.tensorflow.TensorProto",
    "CleanupGraphRequest": "1:step_id:int64",
    "Empty": "",
}


def _message_classes() -> dict[str, type[Message]]:
    pool, field = descriptor_pool.Default(), descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="direct.proto", package="direct", syntax="proto3")
    for name, fields in MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, field_name, kind in (entry.split(":") for entry in fields.split()):
            label, kind = field.LABEL_REPEATED if kind.endswith("*") else field.LABEL_OPTIONAL, kind.rstrip("*")
            added = message.field.add(name=field_name, number=int(number), label=label)
            if kind.islower():
                added.type = getattr(field, f"TYPE_{kind.upper()}")
                continue
            added.type, added.type_name = field.TYPE_MESSAGE, kind
            if (
                kind.startswith(".")
                and (source := pool.FindMessageTypeByName(kind[1:]).file.name) not in file.dependency
            ):
                file.dependency.append(source)
    pool.Add(file)
    return {name: message_factory.GetMessageClass(pool.FindMessageTypeByName(f"direct.{name}")) for name in MESSAGES}


CLASSES = _message_classes()


class Client:
    def __init__(self, address: str, credentials: grpc.ChannelCredentials | None = None) -> None:
        self.channel = grpc.secure_channel(address, credentials) if credentials else grpc.insecure_channel(address)
        self.device = self.call("GetStatus").devices[0]

    def start(self, method: str, **fields: object) -> grpc.Future:
        request, response = (CLASSES.get(method + side, CLASSES["Empty"]) for side in ("Request", "Response"))
        stub = self.channel.unary_unary(f"/tensorflow.WorkerService/{method}", None, response.FromString)
        return stub.future(request(**fields).SerializeToString(), timeout=60)

    def call(self, method: str, **fields: object) -> Any:
        return self.start(method, **fields).result()

    def code(self, method: str, **fields: object) -> str:
        return str(self.start(method, **fields).code().name)

    def key(self, name: str, incarnation: int | None = None) -> str:
        return f"{self.device.name};{incarnation or self.device.incarnation:016x};{self.device.name};{name};0:0"

    def feeds(self, **tensors: object) -> list[dict[str, object]]:
        return [{"name": self.key(name), "tensor": tf.make_tensor_proto(value)} for name, value in tensors.items()]

    def graph(self, op: str, inputs: str, dtype: tf.DType, device: str | None = None, **attrs: AttrValue) -> GraphDef:
        """One node, with each of `inputs` received under its name, and its first output sent as `out`."""
        graph, here, type_attr = GraphDef(), self.device.name, AttrValue(type=dtype.as_datatype_enum)
        device = here if device is None else device
        edge = {
            "send_device": AttrValue(s=here.encode()),
            "recv_device": AttrValue(s=here.encode()),
            "send_device_incarnation": AttrValue(i=(self.device.incarnation + 2**63) % 2**64 - 2**63),
        }
        for name in inputs.split():
            named = edge | {"tensor_name": AttrValue(s=name.encode()), "tensor_type": type_attr}
            graph.node.add(name=name, op="_Recv", device=device, attr=named)
        graph.node.add(name="node", op=op, input=inputs.split(), device=device, attr=attrs or {"T": type_attr})
        named = edge | {"tensor_name": AttrValue(s=b"out"), "T": type_attr}
        graph.node.add(name="out", op="_Send", input=["node"], device=device, attr=named)
        return graph

    def adder(self, op: str = "AddV2", device: str | None = None) -> GraphDef:
        return self.graph(op, "a b", tf.float32, device)

    def start_rpc(
        self, address: str, method: str, request: bytes = b"", protocol: str = "grpc", step: int = 1
    ) -> grpc.Future:
        """Makes one call through a graph of its own, whose handle is left in `last_handle`."""
        graph = self.graph("Rpc", "address method request", tf.string, protocol=AttrValue(s=protocol.encode()))
        self.last_handle = self.call("RegisterGraph", graph_def=graph).graph_handle
        self.call("CleanupGraph", step_id=step)
        send = self.feeds(address=address, method=method, request=request)
        return self.start(
            "RunGraph", graph_handle=self.last_handle, step_id=step, send=send, recv_key=[self.key("out")]
        )
