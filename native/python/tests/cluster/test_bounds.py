"""Each of the worker's bounds refuses what passes it, and what is abandoned expires."""

from collections.abc import Callable

import numpy as np
import pytest
import tensorflow as tf
from direct import Client
from servers import SLEEP, Probe, Worker, sleep_for, wait_until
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
