"""The bridge as grpcio sees it, with the requests that allcall's own client would never write."""

import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import grpc
import jax
import numpy as np
import pytest
from grpc import StatusCode

from allcall.xla import messages as m

COMMAND = [sys.executable, "-m", "allcall.xla"]
F32, TUPLE = 11, 13


class Bridge:
    def __init__(self, address: str) -> None:
        self.address = address
        self._channel = grpc.insecure_channel(address, [("grpc.max_receive_message_length", -1)])

    def call(self, name: str, **fields: Any) -> Any:
        services = m.DESCRIPTOR.services_by_name.values()
        (method,) = (method for service in services for method in service.methods if method.name == name)
        request = getattr(m, method.input_type.name)(**fields).SerializeToString()
        reply = self.send(f"/{method.containing_service.full_name}/{name}", request)
        return getattr(m, method.output_type.name).FromString(reply)

    def send(self, path: str, request: bytes) -> Any:
        return self._channel.unary_unary(path)(request, timeout=60)

    def refuses(self, code: StatusCode, cause: str, name: str, **fields: Any) -> None:
        with pytest.raises(grpc.RpcError) as refusal:
            self.call(name, **fields)
        assert refusal.value.code() == code
        assert cause in str(refusal.value.details())


@pytest.fixture(scope="module")
def bridge() -> Iterator[Bridge]:
    limits = ["--max-handles", "3", "--max-memory", "1", "--max-request-size", "2"]
    with subprocess.Popen([*COMMAND, "--port", "0", *limits], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield Bridge(process.stdout.readline().strip())
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        finally:
            process.kill()


@pytest.fixture(autouse=True)
def reset(bridge: Bridge) -> None:
    bridge.call("ResetDevice")


def shape(*dimensions: int, element: int = F32, **layout: Any) -> dict[str, Any]:
    return {"element_type": element, "dimensions": dimensions, "layout": layout}


def zeros(size: int) -> dict[str, Any]:
    return {"shape": shape(size, element=6), "u8s": bytes(size)}


def tuple_of(*elements: dict[str, Any]) -> dict[str, Any]:
    return {
        "shape": {"element_type": TUPLE, "tuple_shapes": [e["shape"] for e in elements]},
        "tuple_literals": elements,
    }


def test_it_listens_on_loopback_and_shares_no_port(bridge: Bridge) -> None:
    host, port = bridge.address.split(":")
    second = subprocess.run([*COMMAND, "--port", port], capture_output=True, text=True, timeout=120)
    assert (host, second.returncode) == ("127.0.0.1", 1)
    assert f"cannot listen on {bridge.address}" in second.stderr


@pytest.mark.parametrize(
    ("literal", "cause"),
    [
        ({"shape": shape(2, 3), "f32s": [1, 2]}, "f32[2,3] holds 6 values, but the literal has 2"),
        ({"shape": shape(1 << 20, 1 << 20), "f32s": [1]}, "holds 1099511627776 values"),
        ({"shape": shape(0, 1 << 62, 4)}, "no array has the dimensions"),
        ({"shape": shape(-1), "f32s": [1]}, "no array has the dimensions [-1]"),
        ({"shape": shape(1, 1, minor_to_major=[0, 0]), "f32s": [1]}, "the layout [0, 0]"),
        ({"shape": shape(1), "f32s": [1], "s32s": [1]}, "has values in `s32s`"),
        ({"shape": shape(1, element=3), "s16s": b"abc"}, "but the literal has 1.5"),
        ({"f32s": [1]}, "a shape is missing"),
        ({**tuple_of(zeros(1)), "tuple_literals": []}, "(u8[1]) has 0 elements"),
        ({**tuple_of(zeros(1)), "tuple_literals": [zeros(2)]}, "the shape u8[2], but the tuple says u8[1]"),
    ],
)
def test_a_literal_that_contradicts_itself_is_refused(bridge: Bridge, literal: dict[str, Any], cause: str) -> None:
    for method in ("TransferToServer", "TransferToInfeed"):
        bridge.refuses(StatusCode.INVALID_ARGUMENT, cause, method, literal=literal)
    assert bridge.call("GetUsage").handles == 0


@pytest.mark.parametrize(
    ("element", "field", "columns", "rows"),
    [
        (10, "f16s", b"aabbccdd", b"aaccbbdd"),
        (16, "bf16s", b"aabbccdd", b"aaccbbdd"),
        (15, "c64s", [1, 2, 3, 4, 5, 6, 7, 8], [1, 2, 5, 6, 3, 4, 7, 8]),
        (18, "c128s", [1, 2, 3, 4, 5, 6, 7, 8], [1, 2, 5, 6, 3, 4, 7, 8]),
    ],
)
def test_types_that_tensors_lack_change_layout(
    bridge: Bridge, element: int, field: str, columns: Any, rows: Any
) -> None:
    literal = {"shape": shape(2, 2, element=element, minor_to_major=[0, 1]), field: columns}
    data = bridge.call("TransferToServer", literal=literal).data
    fetched = bridge.call("TransferToClient", data=data, shape_with_layout=shape(2, 2, element=element))
    assert getattr(fetched.literal, field) == rows


def test_limits_refuse_and_hold_nothing_back(bridge: Bridge) -> None:
    full = StatusCode.RESOURCE_EXHAUSTED
    bridge.refuses(full, "larger than max", "TransferToServer", literal=zeros(3 << 20))
    bridge.refuses(full, "--max-memory", "TransferToServer", literal=zeros((1 << 20) + 1))
    deep = zeros(1)
    for _ in range(33):
        deep = tuple_of(deep)
    bridge.refuses(full, "more than 32 deep", "TransferToServer", literal=deep)
    triple = bridge.call("TransferToServer", literal=tuple_of(zeros(1), zeros(2), zeros(3))).data
    bridge.refuses(full, "--max-handles", "DeconstructTuple", tuple_handle=triple)
    assert bridge.call("GetUsage") == m.GetUsageResponse(handles=1, bytes=6)


def test_unregister_releases_the_known_handles_of_a_list(bridge: Bridge) -> None:
    handles = [bridge.call("TransferToServer", literal=zeros(1)).data for _ in range(2)]
    bridge.refuses(StatusCode.NOT_FOUND, "handle 0", "Unregister", data=[handles[0], {}, handles[1]])
    assert bridge.call("GetUsage") == m.GetUsageResponse()


def test_unknown_devices_channels_and_modules_are_refused(bridge: Bridge) -> None:
    invalid = StatusCode.INVALID_ARGUMENT
    bridge.refuses(invalid, "no device 1", "ResetDevice", device_handle={"handle": 1})
    bridge.refuses(invalid, "not a channel type", "CreateChannelHandle", channel_type=9)
    bridge.refuses(invalid, "not a serialised HloModuleProto", "ExecuteGraph", computation=b"\xff")
    bridge.refuses(invalid, "no program shape", "ExecuteGraph")
    with pytest.raises(grpc.RpcError, match="not a GetShapeRequest"):
        bridge.send("/xla.XlaService/GetShape", b"\xff")


def module(function: Any) -> bytes:
    lowered: Any = jax.jit(function).lower()
    return bytes(lowered.compiler_ir("hlo").as_serialized_hlo_module_proto())


@pytest.mark.parametrize(
    ("element", "field", "values"),
    [
        (1, "preds", [True, False, True]),
        (4, "s32s", list(range(-35_000, 35_000))),
        (5, "s64s", [-(2**63), 0, 2**63 - 1]),
        (8, "u32s", [2**32 - 1]),
        (9, "u64s", [2**64 - 1, 0]),
        (11, "f32s", []),
        (12, "f64s", [0.1, float("inf")]),
    ],
)
def test_numbers_come_back_as_they_went(bridge: Bridge, element: int, field: str, values: list[Any]) -> None:
    literal = tuple_of(zeros(1), tuple_of({"shape": shape(len(values), element=element), field: values}))
    data = bridge.call("TransferToServer", literal=literal).data
    for _ in range(10):
        inner = bridge.call("TransferToClient", data=data).literal.tuple_literals[1]
        assert getattr(inner.tuple_literals[0], field) == values


def test_what_would_swell_in_memory_is_refused_first(bridge: Bridge) -> None:
    full = StatusCode.RESOURCE_EXHAUSTED
    bridge.refuses(full, "numbers take 8000000 bytes", "TransferToServer", literal={"s64s": [0] * 1_000_000})
    half = {"computation": module(lambda: jax.numpy.zeros(600_000, np.uint8))}
    bridge.refuses(full, "--max-memory", "ExecuteGraphParallel", requests=[half, half])


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_large_values_take_a_few_times_their_size() -> None:
    size = 32 << 20
    with subprocess.Popen([*COMMAND, "--port", "0"], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            bridge, status = Bridge(process.stdout.readline().strip()), Path(f"/proc/{process.pid}/status")

            def peak() -> int:
                return int(status.read_text().split("VmHWM:")[1].split()[0]) << 10

            results = {"f32s": lambda: jax.numpy.full(size // 4, 1.5), "s32s": lambda: jax.numpy.full(size // 4, 1000)}
            handles = {field: bridge.call("ExecuteGraph", computation=module(make)) for field, make in results.items()}
            before = peak()
            for (field, made), expected in zip(handles.items(), (1.5, 1000), strict=True):
                values = getattr(bridge.call("TransferToClient", data=made.output).literal, field)
                assert (len(values), values[0], values[-1]) == (size // 4, expected, expected)
            with pytest.raises(grpc.RpcError, match="more than 1048576 fields"):
                bridge.send("/xla.XlaService/ExecuteGraphParallel", b"\n\0" * 4_000_000)
            assert peak() - before < 4 * size
        finally:
            process.kill()
