"""The worker as a service: its guard, TLS, bounds, health and logs."""

import os
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest
import tensorflow as tf
from direct import Client
from servers import ALLCALL, ECHO, ROOT, SLEEP, Probe, Worker, new_address, sleep_for, wait_until

Start = Callable[..., Worker]


@pytest.mark.parametrize(
    ("flags", "config", "cause"),
    [
        (["--listen", "0.0.0.0:19999"], "", "--allow"),
        ([], '{"cluster": {"w": ["[::]:19999"]}, "task": {"type": "w", "index": 0}}', "--allow"),
        (["--listen", "127.0.0.1:0", "--allow", "10.1"], "", "`10.1` is not a destination"),
        (["--cluster", "w=127.0.0.1:19999", "--job", "w", "--task", "1"], "", "no task 1 of job `w`"),
        ([], "{", "TF_CONFIG is not valid"),
        ([], "", "set TF_CONFIG"),
        (["--listen", "127.0.0.1:0", "--client-ca", __file__], "", "need --tls-cert"),
    ],
)
def test_a_worker_that_cannot_start_says_why(flags: list[str], config: str, cause: str) -> None:
    variables = os.environ | {"TF_CONFIG": config}
    ran = subprocess.run([ALLCALL, "worker", *flags], env=variables, capture_output=True, text=True, timeout=60)
    assert ran.returncode == 2 and cause in ran.stderr, ran.stderr


def test_graphs_reach_only_what_is_allowed(lone_worker: Start, probe: Probe, tmp_path: Path) -> None:
    sockets = [f"unix:{tmp_path}/{name}" for name in ("open", "closed")]
    other, reached = new_address(), []
    echo = grpc.unary_unary_rpc_method_handler(lambda request, _: reached.append(request) or request)
    server = grpc.server(ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler("probe.v1.Probe", {"Echo": echo})])
    for address in (other, *sockets):
        server.add_insecure_port(address)
    server.start()
    worker = Client(lone_worker("--allow", f"{probe.address},{sockets[0]}").address)

    def code(address: str, protocol: str = "grpc") -> str:
        return str(worker.start_rpc(address, ECHO, address.encode(), protocol).code().name)

    by_name = probe.address.replace("127.0.0.1", "localhost")
    assert [code(address) for address in (probe.address, by_name, f"dns:///{by_name}", sockets[0])] == ["OK"] * 4
    port = other.split(":")[1]
    spellings = [other, f"localhost:{port}", f"[::ffff:127.0.0.1]:{port}", f"2130706433:{port}", f"http://{other}", sockets[1]]
    codes = {code(address, protocol) for address in spellings for protocol in ("grpc", "grpc-tonic", "grpc-web")}
    server.stop(None)
    assert (codes, reached) == ({"PERMISSION_DENIED"}, [sockets[0].encode()])


def test_allowing_nothing_permits_listening_widely(lone_worker: Start, probe: Probe) -> None:
    address = new_address()
    lone_worker("--allow", "none", "--listen", address.replace("127.0.0.1", "0.0.0.0"))
    assert Client(address).start_rpc(probe.address, ECHO).code().name == "PERMISSION_DENIED"


def test_no_graph_reads_or_writes_a_file(lone_worker: Start, tmp_path: Path) -> None:
    recorded = tf.compat.v1.GraphDef.FromString((ROOT / "tests/fixtures/tensorflow/graphs/pipeline_add/graph.pb").read_bytes())
    worker = Client(lone_worker().address)
    for node in recorded.node:
        node.device = worker.device.name
    assert worker.code("RegisterGraph", graph_def=recorded) == "OK"
    source = next(node for node in recorded.node if node.op == "DecodeProtoV2").attr["descriptor_source"]
    (tmp_path / "descriptors").write_bytes(source.s.removeprefix(b"bytes://"))
    for prefix in ("", "file://"):
        source.s = f"{prefix}{tmp_path}/descriptors".encode()
        assert worker.code("RegisterGraph", graph_def=recorded) != "OK"
    debug = {"debug_tensor_watch_opts": [{"node_name": "node", "debug_urls": [f"file://{tmp_path}/dump"]}]}
    assert worker.code("RegisterGraph", graph_def=worker.adder(), debug=debug) == "UNIMPLEMENTED"


def test_mutual_tls_turns_away_a_client_without_a_certificate(lone_worker: Start, tmp_path: Path) -> None:
    def issue(name: str, *flags: str) -> None:
        new_key = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1".split()
        command = ["openssl", *new_key, "-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem", *flags]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)

    issue("ca")
    leaf = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    issue("task", "-CA", "ca.pem", "-CAkey", "ca.key", *leaf)
    ca, key, chain = (tmp_path / name for name in ("ca.pem", "task.key", "task.pem"))
    anonymous = grpc.ssl_channel_credentials(ca.read_bytes())
    known = grpc.ssl_channel_credentials(ca.read_bytes(), key.read_bytes(), chain.read_bytes())
    tls = ["--tls-cert", str(chain), "--tls-key", str(key)]

    assert Client(lone_worker(*tls).address, anonymous).device.device_type == "CPU"
    mutual = lone_worker(*tls, "--client-ca", str(ca))
    assert Client(mutual.address, known).device.device_type == "CPU"
    for credentials in (anonymous, None):
        with pytest.raises(grpc.RpcError, match="UNAVAILABLE"):
            Client(mutual.address, credentials)


def test_bounds_refuse_and_what_is_abandoned_expires(lone_worker: Start) -> None:
    bounds = "--max-sessions 1 --max-graphs 1 --max-steps 1 --max-message-size 64KiB --session-expiry 4s --step-expiry 4s"
    server = lone_worker(*bounds.split())
    worker = Client(server.address)
    refused = "RESOURCE_EXHAUSTED"
    assert [worker.code("CreateWorkerSession", session_handle=name) for name in "ab"] == ["OK", refused]
    handle = worker.call("RegisterGraph", graph_def=worker.adder()).graph_handle
    assert worker.code("RegisterGraph", graph_def=worker.adder()) == refused
    huge = [{"name": worker.key("a"), "tensor": tf.make_tensor_proto(1.0, shape=[1 << 30])}]
    assert worker.code("RunGraph", graph_handle=handle, send=huge) == refused
    send = worker.feeds(a=1.0, b=2.0)
    assert [worker.code("RunGraph", graph_handle=handle, step_id=step, send=send) for step in (1, 2)] == ["OK", refused]
    wait_until(server.holds_nothing, "everything to expire")


def test_a_restarted_masters_sessions_are_closed(lone_worker: Start) -> None:
    server = lone_worker()
    worker = Client(server.address)
    for name, incarnation, sessions in [("a", 1, 1), ("b", 1, 2), ("c", 2, 1)]:
        worker.call("CreateWorkerSession", session_handle=name, master_task="/job:chief/task:0", incarnation=incarnation)
        assert server.metric("sessions") == sessions


def test_stopping_fails_health_checks_and_then_the_steps_that_overstay(lone_worker: Start, probe: Probe) -> None:
    server = lone_worker("--grace", "3s")
    worker = Client(server.address)
    health = worker.channel.unary_unary("/grpc.health.v1.Health/Check")
    serving, not_serving = b"\x08\x01", b"\x08\x02"
    assert health(b"") == health(b"\n\x18tensorflow.WorkerService") == serving
    endless = worker.start_rpc(probe.address, SLEEP, sleep_for(600_000))
    wait_until(lambda: server.metric("running_steps"), "the step to start")

    server.process.terminate()
    wait_until(lambda: health(b"") == not_serving, "the health check to fail")
    assert worker.code("RegisterGraph") == "UNAVAILABLE"
    assert (endless.code().name, endless.details(), server.process.wait(60)) == ("UNAVAILABLE", "the worker is stopping", 0)
    assert [line["message"] for line in server.log()] == ["listening", "graph registered", "stopping", "step failed", "stopped"]
