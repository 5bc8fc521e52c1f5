"""Each of the worker's bounds refuses what passes it, and what is abandoned expires."""

from collections.abc import Callable

import grpc
import numpy as np
import pytest
import tensorflow as tf
from direct import CLASSES, Client
from servers import SLEEP, Probe, Worker, new_address, sleep_for, wait_until
from tensorflow.core.framework.attr_value_pb2 import AttrValue

Start = Callable[..., Worker]
REFUSED = "RESOURCE_EXHAUSTED"


def test_sessions_graphs_and_steps_are_counted(lone_worker: Start) -> None:
    worker = Client(lone_worker(*"--max-sessions 1 --max-graphs 1 --max-steps 1".split()).address)
    assert worker.code("CreateWorkerSession", session_handle="x" * 1025) == "INVALID_ARGUMENT"
    assert [worker.code("CreateWorkerSession", session_handle=name) for name in "ab"] == ["OK", REFUSED]
    handle = worker.call("RegisterGraph", graph_def=worker.adder()).graph_handle
    assert worker.code("RegisterGraph", graph_def=worker.adder()) == REFUSED
    run = {"graph_handle": handle, "send": worker.feeds(a=1.0, b=2.0)}
    assert [worker.code("RunGraph", step_id=step, **run) for step in (1, 2)] == ["OK", REFUSED]
    worker.call("CleanupGraph", step_id=1)
    assert worker.code("RunGraph", step_id=2, **run) == "OK"


@pytest.mark.parametrize(
    ("flag", "a", "b", "code"),
    [
        ("--max-message-size", [1 << 15], [], "OUT_OF_RANGE"),
        ("--max-message-size", [256, 1], [256], REFUSED),
        ("--max-step-size", [256, 1], [256], REFUSED),
        ("--max-reading-size", [1 << 15], [], REFUSED),
        ("--max-running-size", [256, 1], [256], REFUSED),
        ("--max-held-size", [256, 1], [256], REFUSED),
    ],
)
def test_bytes_are_counted(lone_worker: Start, flag: str, a: list[int], b: list[int], code: str) -> None:
    worker = Client(lone_worker(flag, "64KiB").address)
    handle = worker.call("RegisterGraph", graph_def=worker.adder()).graph_handle
    large = worker.feeds(a=np.ones(a, np.float32), b=np.ones(b, np.float32))
    refused = worker.start("RunGraph", graph_handle=handle, step_id=1, send=large)
    assert (refused.code().name, "65536" in refused.details()) == (code, True), refused.details()
    assert worker.code("RunGraph", graph_handle=handle, step_id=2, send=worker.feeds(a=1.0, b=2.0)) == "OK"


def test_one_value_cannot_stand_for_a_tensor_past_the_limit(lone_worker: Start) -> None:
    worker = Client(lone_worker().address)
    handle = worker.call("RegisterGraph", graph_def=worker.adder()).graph_handle
    huge = [{"name": worker.key("a"), "tensor": tf.make_tensor_proto(1.0, shape=[1 << 30])}]
    assert worker.code("RunGraph", graph_handle=handle, send=huge) == REFUSED


def field(number: int, content: bytes) -> bytes:
    """A length-delimited field of less than 256 MiB."""
    size = len(content)
    return bytes([number << 3 | 2, *(size >> shift & 127 | 128 for shift in (0, 7, 14)), size >> 21]) + content


def test_a_request_that_would_swell_in_memory_is_refused_first(lone_worker: Start) -> None:
    server = lone_worker("--max-message-size", "8MiB", "--max-held-size", "8MiB")
    worker, before = Client(server.address), server.peak_mib()

    def feed(tensor: bytes) -> bytes:
        return field(3, field(2, tensor))

    for method, request in [
        ("RunGraph", b"\x1a\0" * 2_000_000),  # Feeds
        ("RunGraph", b"\x22\0" * 3_000_000),  # Keys
        ("RunGraph", feed(field(2, b"\x12\0" * 3_000_000))),  # Dimensions
        ("RunGraph", feed(b"\x42\0" * 3_000_000)),  # Strings
        ("RunGraph", feed(field(10, bytes(6_000_000)))),  # Packed integers
        ("RunGraph", feed(b"\x50\0" * 3_000_000)),  # Single integers
        ("CleanupAll", b"\x0a\0" * 3_000_000),  # Containers
        ("RegisterGraph", field(2, field(1, field(5, field(2, field(8, field(10, bytes(6_000_000)))))))),  # A constant
    ]:
        refused = worker.channel.unary_unary(f"/tensorflow.WorkerService/{method}").future(request, timeout=60)
        assert (refused.code().name, "in memory" in refused.details()) == (REFUSED, True), request[:20]
    assert server.peak_mib() - before < 40


def test_outputs_are_sent_without_a_copy(lone_worker: Start) -> None:
    server = lone_worker()
    worker, before = Client(server.address), server.peak_mib()
    handle = worker.call("RegisterGraph", graph_def=worker.adder()).graph_handle
    send = worker.feeds(a=np.arange(4096, dtype=np.float32).reshape(-1, 1), b=np.arange(2048, dtype=np.float32) / 2048)
    request = CLASSES["RunGraphRequest"](graph_handle=handle, send=send, recv_key=[worker.key("out")])
    with grpc.insecure_channel(server.address, [("grpc.max_receive_message_length", -1)]) as channel:
        reply = channel.unary_unary("/tensorflow.WorkerService/RunGraph")(request.SerializeToString(), timeout=60)
    result = tf.make_ndarray(CLASSES["RunGraphResponse"].FromString(reply).recv[0].tensor)
    assert np.array_equal(result.ravel(), np.arange(4096 * 2048) / 2048)
    assert server.peak_mib() - before < 1.5 * (result.nbytes >> 20)


def test_nodes_and_iterations_are_counted(lone_worker: Start, graph: tf.Graph) -> None:
    worker = Client(lone_worker("--max-nodes", "3").address)
    assert worker.code("RegisterGraph", graph_def=worker.adder()) == REFUSED

    worker = Client(lone_worker("--max-iterations", "100").address)
    with tf.device(worker.device.name):
        tf.while_loop(lambda n: n < 200, lambda n: [n + 1], [0])
    handle = worker.call("RegisterGraph", graph_def=graph.as_graph_def()).graph_handle
    assert worker.code("RunGraph", graph_handle=handle) == REFUSED


@pytest.mark.parametrize(
    ("names", "code"),
    [([b"Neg"] * 256, "OK"), ([b"Neg"] * 257, REFUSED), ([b"Sin"], "NOT_FOUND")]
    + [([name], "INVALID_ARGUMENT") for name in (b"Mul", b"IsNan", b"NoOp")],
)
def test_a_fused_node_is_checked(lone_worker: Start, names: list[bytes], code: str) -> None:
    worker = Client(lone_worker().address)
    attrs = {"T": AttrValue(type=tf.float32.as_datatype_enum), "op_names": AttrValue(list={"s": names})}
    assert (
        worker.code("RegisterGraph", graph_def=worker.graph("_UnaryOpsComposition", "a", tf.float32, **attrs)) == code
    )


def test_what_is_abandoned_expires(lone_worker: Start) -> None:
    server = lone_worker("--session-expiry", "3s", "--step-expiry", "2s")
    worker = Client(server.address)
    worker.call("CreateWorkerSession", session_handle="a")
    handle = worker.call("RegisterGraph", graph_def=worker.adder()).graph_handle
    worker.call("RunGraph", graph_handle=handle, step_id=1, send=worker.feeds(a=1.0, b=2.0))
    worker.call("RunGraph", graph_handle=handle, step_id=2, is_partial=True)
    assert worker.code("RecvTensor", step_id=3, rendezvous_key=worker.key("out")) == "DEADLINE_EXCEEDED"
    wait_until(server.holds_nothing, "everything to expire")


def test_a_session_does_not_expire_while_its_step_runs(lone_worker: Start, probe: Probe) -> None:
    server = lone_worker("--session-expiry", "3s")
    worker, session = Client(server.address), {"session_handle": "s", "created": True}
    graph = worker.graph("Rpc", "address method request", tf.string, protocol=AttrValue(s=b"grpc"))
    send = worker.feeds(address=probe.address, method=SLEEP, request=sleep_for(600_000))
    worker.call("CreateWorkerSession", session_handle="s")
    handle = worker.call("RegisterGraph", graph_def=graph, **session).graph_handle
    running = worker.start("RunGraph", graph_handle=handle, send=send, **session)
    wait_until(lambda: server.metric("running_steps"), "the step to start")
    worker.call("CreateWorkerSession", session_handle="idle")
    wait_until(lambda: server.metric("sessions") < 2, "the idle session to expire")
    assert (server.metric("sessions"), server.metric("graphs"), running.cancel()) == (1, 1, True)


def test_large_tensors_from_another_task_take_turns() -> None:
    spec = {"chief": [new_address()], "tight": [new_address()]}
    worker, master = Worker(spec, "tight", 0, "--max-reading-size", "1MiB"), tf.distribute.Server(spec, "chief")
    try:
        feeds = {tf.compat.v1.placeholder(tf.int64): np.arange(1_200_000) * factor for factor in (1, 2, 4)}
        with tf.device("/job:tight"):
            a, b, c = feeds
            total = a + b - c
        with tf.compat.v1.Session(master.target, config=tf.compat.v1.ConfigProto(operation_timeout_in_ms=120_000)) as s:
            assert np.array_equal(s.run(total, feeds), -np.arange(1_200_000))
    finally:
        worker.kill()
