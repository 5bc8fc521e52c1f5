"""Direct calls get the same codes from an allcall worker as from TensorFlow's, which does not hang here."""

from collections.abc import Callable

import tensorflow as tf
from conftest import Cluster
from direct import Client
from servers import SLEEP, Probe, Worker, sleep_for, wait_until


def outcomes(worker: Client) -> dict[str, object]:
    handle = worker.call("RegisterGraph", graph_def=worker.adder()).graph_handle
    good, out = worker.feeds(a=[1.0, 2.0], b=[3.0, 4.0]), worker.key("out")
    bad = worker.feeds(a=[1.0, 2.0], b=[1.0, 2.0, 3.0])
    session = {"session_handle": "direct", "created": True}
    server_def = {"job_name": worker.device.name.split("/")[1].removeprefix("job:")}

    def request(step: int, **changes: object) -> dict[str, object]:
        return {"graph_handle": handle, "step_id": step, "send": good, "recv_key": [out]} | changes

    def run(step: int, **changes: object) -> str:
        return worker.code("RunGraph", **request(step, **changes))

    def register(op: str = "AddV2", device: str | None = None, **fields: object) -> str:
        return worker.code("RegisterGraph", graph_def=worker.adder(op, device), **fields)

    def receive(step: int, key: str = out, request_id: int = 0) -> str:
        return worker.code("RecvTensor", step_id=step, rendezvous_key=key, request_id=request_id)

    def has_costs(step: int, **options: int) -> bool:
        costed = worker.call("RegisterGraph", graph_def=worker.adder(), options=options).graph_handle
        ran = worker.call("RunGraph", **request(step, graph_handle=costed, exec_opts={"record_costs": True}))
        return "node" in [node.name for node in ran.cost_graph.node]

    # A dictionary is evaluated in order, and later entries rely on earlier ones.
    return {
        "the sum": tf.make_ndarray(worker.call("RunGraph", **request(1)).recv[0].tensor).tolist(),
        "the same graph again": worker.call("RegisterGraph", graph_def=worker.adder()).graph_handle != handle,
        "an empty graph": worker.code("RegisterGraph"),
        "a step id again": run(1),
        "clean-ups": [worker.code("CleanupGraph", step_id=step) for step in (1, 1, 999)],
        "a step id after its clean-up": run(1),
        "step id 0": run(0),
        "a request id twice": [run(2, request_id=7), run(3, request_id=7)],
        "an unknown handle": run(4, graph_handle="nope"),
        "in the body": worker.call("RunGraph", **request(5, graph_handle="nope", errors_in_body=True)).status_code,
        "a kernel's error, which stays": [run(6, send=bad), run(6), worker.code("CleanupGraph", step_id=6), run(6)],
        "a bare name as a key": run(7, send=[good[0] | {"name": "a"}]),
        "an output that is fetched later": [run(8, recv_key=[]), receive(8, request_id=5), receive(8, request_id=5)],
        "a wrong incarnation": receive(9, worker.key("out", incarnation=1)),
        "a malformed key": receive(9, "out"),
        "costs": [has_costs(10), has_costs(11, build_cost_model=1)],
        "devices": [register(device=device) for device in ("", "/cpu:0", "/job:x/replica:0/task:0/device:CPU:0")],
        "an unknown op": register("Frobnicate"),
        "an unknown session": [register(session_handle="direct"), register(**session)],
        "creating twice": [
            worker.code("CreateWorkerSession", session_handle="direct", server_def=server_def) for _ in "12"
        ],
        "in the session": run(
            12, graph_handle=worker.call("RegisterGraph", graph_def=worker.adder(), **session).graph_handle, **session
        ),
        "deleting twice": [worker.code("DeleteWorkerSession", session_handle="direct") for _ in "12"],
        "in the deleted session": run(13, **session),
        "deregistering twice": [worker.code("DeregisterGraph", graph_handle=handle) for _ in "12"],
        "a deregistered handle": run(14),
        "another package": worker.channel.unary_unary("/tensorflow.grpc.WorkerService/GetStatus")
        .future(b"")
        .code()
        .name,
    }


def test_the_codes_are_tensorflows(cluster: Cluster, lone_worker: Callable[..., Worker]) -> None:
    theirs = outcomes(Client(cluster.master))
    assert (theirs["the sum"], theirs["an unknown handle"], theirs["costs"]) == ([4, 6], "ABORTED", [False, True])
    assert outcomes(Client(lone_worker().address)) == theirs


def test_where_tensorflow_hangs_there_is_an_error(lone_worker: Callable[..., Worker]) -> None:
    server = lone_worker()
    worker = Client(server.address)
    handle = worker.call("RegisterGraph", graph_def=worker.adder()).graph_handle
    good, out = worker.feeds(a=1.0, b=2.0), worker.key("out")
    assert worker.code("RunGraph", graph_handle=handle, step_id=1, send=good[:1]) == "INVALID_ARGUMENT"
    assert worker.code("RunGraph", graph_handle=handle, step_id=2, send=good, recv_key=[worker.key("z")]) == "NOT_FOUND"
    assert worker.code("RunGraph", graph_handle=handle, step_id=3, send=good) == "OK"
    assert [worker.code("RecvTensor", step_id=3, rendezvous_key=out) for _ in "12"] == ["OK", "ABORTED"]

    waiting = worker.start("RecvTensor", step_id=4, rendezvous_key=out)
    wait_until(lambda: server.metric("steps") == 4, "the receive to arrive")
    worker.call("CleanupGraph", step_id=4)
    assert waiting.code().name == "ABORTED"


def test_a_running_step_keeps_its_id_and_outlives_its_graph(lone_worker: Callable[..., Worker], probe: Probe) -> None:
    server = lone_worker()
    worker = Client(server.address)
    endless = worker.start_rpc(probe.address, SLEEP, sleep_for(600_000), step=1)
    wait_until(lambda: server.metric("running_steps") == 1, "the step to start")
    assert worker.code("RunGraph", graph_handle=worker.last_handle, step_id=1) == "ALREADY_EXISTS"

    brief = worker.start_rpc(probe.address, SLEEP, sleep_for(1000), step=2)
    wait_until(lambda: brief.done() or server.metric("running_steps") == 2, "the step to start")
    assert (worker.code("DeregisterGraph", graph_handle=worker.last_handle), brief.code().name) == ("OK", "OK")
    worker.call("CleanupGraph", step_id=1)
    assert (endless.code().name, endless.details()) == ("ABORTED", "Cleanup 1")


def test_a_step_that_its_clean_up_overtook_leaves_nothing(lone_worker: Callable[..., Worker]) -> None:
    server = lone_worker()
    worker, session = Client(server.address), {"session_handle": "s", "created": True}
    worker.call("CreateWorkerSession", session_handle="s")
    handle = worker.call("RegisterGraph", graph_def=worker.adder(), **session).graph_handle
    worker.call("CleanupGraph", step_id=1)
    assert worker.code("RunGraph", graph_handle=handle, step_id=1, **session) == "INVALID_ARGUMENT"
    assert server.metric("steps") == 0
