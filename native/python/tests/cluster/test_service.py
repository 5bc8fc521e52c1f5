"""The worker as a service: its set-up, guard, TLS, health and logs."""

import os
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest
import tensorflow as tf
from direct import Client
from servers import (
    ALLCALL,
    ECHO,
    FAIL,
    ROOT,
    SLEEP,
    Probe,
    Worker,
    failure,
    is_listening,
    new_address,
    sleep_for,
    wait_until,
)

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
        ([], '{"cluster": {"w": ["127.0.0.1:19999"]}}', "no task 0 of job `allcall`; its tasks: 1 of `w`"),
        (["--cluster", "allcall=unix:a"], "", "unix:a: a worker listens only on TCP. --listen"),
        (["--listen", "127.0.0.1:0", "--tls-cert", __file__], "", "--tls-cert"),
        (["--listen", "127.0.0.1:0", "--devices", "1025"], "", "from 1 to 1024"),
        (["--listen", "127.0.0.1:0", "--client-ca", __file__], "", "need --tls-cert"),
    ],
)
def test_a_worker_that_cannot_start_says_why(flags: list[str], config: str, cause: str) -> None:
    variables = os.environ | {"TF_CONFIG": config}
    ran = subprocess.run([ALLCALL, "worker", *flags], env=variables, capture_output=True, text=True, timeout=60)
    assert ran.returncode == 2 and cause in ran.stderr, ran.stderr


@pytest.mark.parametrize(
    ("flags", "config", "task"),
    [
        ("", '{"cluster": {"w": ["x:1", "HERE"]}, "task": {"type": "w", "index": 1}, "environment": "cloud"}', "w/1"),
        ("", '\n{"cluster": {"w": {"3": "grpc://HERE"}},\r\n"task": {"type": "w", "index": "3"}}\n', "w/3"),
        ("", '{"cluster": {"w": ["HERE"]}, "task": {"type": "w", "trial": "7"}, "rpc_layer": "grpc"}', "w/0"),
        ("--task 1", '{"cluster": {"chief": ["x:1"], "allcall": ["x:2", "HERE"]}}', "allcall/1"),
        ("--job v", '{"cluster": {"v": ["HERE"], "w": ["x:1"]}, "task": {"type": "w", "index": 0}}', "v/0"),
        ("--cluster chief=x:1 --cluster allcall=x:2,HERE --task 1", "{}", "allcall/1"),
        ("--listen HERE", '{"cluster": {"w": ["x:1"]}, "task": {"type": "w", "index": 0}}', "w/0"),
    ],
)
def test_a_worker_finds_its_task_and_address(flags: str, config: str, task: str) -> None:
    address = new_address()
    flags, config = (text.replace("HERE", address.replace("127.0.0.1", "localhost")) for text in (flags, config))
    with subprocess.Popen([ALLCALL, "worker", *flags.split()], env=os.environ | {"TF_CONFIG": config}) as process:
        try:
            wait_until(lambda: process.poll() is not None or is_listening(address), "the worker")
            assert Client(address).device.name == "/job:{}/replica:0/task:{}/device:CPU:0".format(*task.split("/"))
        finally:
            process.kill()


def test_graphs_reach_only_what_is_allowed(lone_worker: Start, probe: Probe, tmp_path: Path) -> None:
    sockets = [f"unix:{tmp_path}/{name}" for name in ("open", "closed")]
    other, reached = new_address(), []
    echo = grpc.unary_unary_rpc_method_handler(lambda request, _: reached.append(request) or request)
    server = grpc.server(
        ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler("probe.v1.Probe", {"Echo": echo})]
    )
    for address in (other, *sockets):
        server.add_insecure_port(address)
    server.start()
    worker = Client(lone_worker("--allow", f"{probe.address},{sockets[0]}").address)

    def code(address: str, protocol: str = "grpc") -> str:
        return str(worker.start_rpc(address, ECHO, address.encode(), protocol).code().name)

    by_name = probe.address.replace("127.0.0.1", "localhost")
    assert [code(address) for address in (probe.address, by_name, f"dns:///{by_name}", sockets[0])] == ["OK"] * 4
    port = other.split(":")[1]
    spellings = [
        other,
        f"localhost:{port}",
        f"[::ffff:127.0.0.1]:{port}",
        f"2130706433:{port}",
        f"http://{other}",
        sockets[1],
    ]
    codes = {code(address, protocol) for address in spellings for protocol in ("grpc", "grpc-tonic", "grpc-web")}
    server.stop(None)
    assert (codes, reached) == ({"PERMISSION_DENIED"}, [sockets[0].encode()])


def test_allowing_nothing_permits_listening_widely(lone_worker: Start, probe: Probe) -> None:
    address = new_address()
    lone_worker("--allow", "none", "--listen", address.replace("127.0.0.1", "0.0.0.0"))
    assert Client(address).start_rpc(probe.address, ECHO).code().name == "PERMISSION_DENIED"


def test_no_graph_reads_or_writes_a_file(lone_worker: Start, tmp_path: Path) -> None:
    recorded = tf.compat.v1.GraphDef.FromString(
        (ROOT / "tests/fixtures/tensorflow/graphs/pipeline_add/graph.pb").read_bytes()
    )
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


@pytest.fixture
def certificates(tmp_path: Path) -> list[Path]:
    """An authority, and the key and certificate of a task."""

    def issue(name: str, *flags: str) -> None:
        new_key = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1".split()
        command = ["openssl", *new_key, "-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem", *flags]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)

    issue("ca")
    leaf = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    issue("task", "-CA", "ca.pem", "-CAkey", "ca.key", *leaf)
    return [tmp_path / name for name in ("ca.pem", "task.key", "task.pem")]


def test_mutual_tls_turns_away_a_client_without_a_certificate(lone_worker: Start, certificates: list[Path]) -> None:
    ca, key, chain = certificates
    anonymous = grpc.ssl_channel_credentials(ca.read_bytes())
    known = grpc.ssl_channel_credentials(ca.read_bytes(), key.read_bytes(), chain.read_bytes())
    tls = ["--tls-cert", str(chain), "--tls-key", str(key)]

    assert Client(lone_worker(*tls).address, anonymous).device.device_type == "CPU"
    mutual = lone_worker(*tls, "--client-ca", str(ca))
    assert Client(mutual.address, known).device.device_type == "CPU"
    for credentials in (anonymous, None):
        with pytest.raises(grpc.RpcError, match="UNAVAILABLE"):
            Client(mutual.address, credentials)


def test_a_tensor_passes_between_workers_over_mutual_tls(lone_worker: Start, certificates: list[Path]) -> None:
    ca, key, chain = certificates
    known = grpc.ssl_channel_credentials(ca.read_bytes(), key.read_bytes(), chain.read_bytes())
    tls = ["--tls-cert", str(chain), "--tls-key", str(key), "--client-ca", str(ca)]
    first = lone_worker(*tls)
    own = new_address()
    lone_worker(*tls, "--cluster", f"lone=grpcs://{first.address},{own}", "--task", "1")
    sender, receiver = Client(first.address, known), Client(own, known)
    sending, receiving = sender.graph("Neg", "a", tf.float32), receiver.graph("Neg", "out", tf.float32)
    # The first graph's output becomes the second's input.
    sending.node[-1].attr["recv_device"].s = receiver.device.name.encode()
    receiving.node[-1].name = "result"
    for name in ("send_device", "send_device_incarnation"):
        receiving.node[0].attr[name].CopyFrom(sending.node[-1].attr[name])

    handle = sender.call("RegisterGraph", graph_def=sending).graph_handle
    sender.call("RunGraph", graph_handle=handle, send=sender.feeds(a=7.0))
    handle = receiver.call("RegisterGraph", graph_def=receiving).graph_handle
    ran = receiver.call("RunGraph", graph_handle=handle, recv_key=[receiver.key("out")])
    assert tf.make_ndarray(ran.recv[0].tensor) == 7


def test_logs_and_metrics_hold_no_header_password_or_payload(lone_worker: Start, probe: Probe) -> None:
    server = lone_worker("--log", "debug", "-H", "authorization: SECRET", "--allow", probe.address)
    worker = Client(server.address)
    assert worker.start_rpc(probe.address, ECHO, b"SECRET").code().name == "OK"
    assert worker.start_rpc(f"http://me:SECRET@{probe.address}", ECHO).code().name == "INVALID_ARGUMENT"
    assert worker.start_rpc(new_address(), ECHO, b"SECRET").code().name == "PERMISSION_DENIED"
    assert "call refused" in str(server.log()) and "SECRET" not in str(server.log()) + server.metrics()
    codes = ("OK", "INVALID_ARGUMENT", "PERMISSION_DENIED")
    assert [server.metric(f'steps_ended_total{{code="{code}"}}') for code in codes] == [1, 1, 1]

    # A server's words can quote a request, so they are only logged at the debug level.
    server = lone_worker()
    assert Client(server.address).start_rpc(probe.address, FAIL, failure(5, "SECRET")).details() == "SECRET"
    assert "step failed" in str(server.log()) and "SECRET" not in str(server.log())


def test_a_restarted_masters_sessions_are_closed(lone_worker: Start) -> None:
    server = lone_worker()
    worker = Client(server.address)
    for name, incarnation, sessions in [("a", 1, 1), ("b", 1, 2), ("c", 2, 1)]:
        worker.call(
            "CreateWorkerSession", session_handle=name, master_task="/job:chief/task:0", incarnation=incarnation
        )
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
    assert (endless.code().name, endless.details(), server.process.wait(60)) == (
        "UNAVAILABLE",
        "the worker is stopping",
        0,
    )
    assert [line["message"] for line in server.log()] == [
        "listening",
        "graph registered",
        "stopping",
        "step failed",
        "stopped",
    ]


def test_a_long_op_holds_up_no_other_request(lone_worker: Start) -> None:
    worker = lone_worker("--threads", "2")
    client = Client(worker.address)
    # Each search reads on to the end of the text, so this would take hours.
    graph = client.graph("StaticRegexReplace", "text", tf.string, pattern={"s": b".*x|y"}, rewrite={"s": b""})
    handle = client.call("RegisterGraph", graph_def=graph).graph_handle
    send, keys = client.feeds(text="y" * (1 << 21)), [client.key("out")]
    steps = [client.start("RunGraph", graph_handle=handle, step_id=step, send=send, recv_key=keys) for step in (1, 2)]
    wait_until(lambda: worker.metric("running_steps") == 2, "both steps")
    assert client.code("GetStatus") == "OK"
    assert not any(step.done() for step in steps)
