"""A stock Session, with its default optimisation, drives allcall workers."""

import json
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from conftest import Cluster
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.wrappers_pb2 import StringValue
from servers import ALLCALL, ECHO, FAIL, ROOT, SLEEP, WHO, Probe, failure, new_address, sleep_for, wait_until
from tensorflow.python.eager import context

from allcall.tensorflow import declare_ops, rpc, try_rpc

tf1 = tf.compat.v1
CHIEF, FIRST, SECOND = "/job:chief", "/job:allcall/task:0", "/job:allcall/task:1"
RECORDED = ROOT / "tests/fixtures/tensorflow/graphs"


@pytest.fixture(params=["Switch and Merge", "functions"])
def control_flow(request: pytest.FixtureRequest) -> Iterator[None]:
    if request.param != "functions":
        tf1.disable_control_flow_v2()
    yield
    tf1.enable_control_flow_v2()


def test_a_batch_is_scattered_from_two_workers_and_consumed_by_tensorflow(cluster: Cluster, probe: Probe) -> None:
    requests = tf1.placeholder(tf.string, [None])
    replies = []
    for task, device in enumerate((FIRST, SECOND)):
        shard = requests[task::2]
        with tf.device(device):
            replies.append(rpc(probe.address, ECHO, shard))
    with tf.device(CHIEF):
        shouted = tf.strings.upper(tf.reshape(tf.stack(replies, axis=1), [-1]))
    before = [worker.metric('attempts_total{code="OK"}') for worker in cluster.workers]
    with cluster.session() as session:
        assert session.run(shouted, {requests: [f"r{n}" for n in range(200)]}).tolist() == [
            b"R%d" % n for n in range(200)
        ]
    assert [worker.metric('attempts_total{code="OK"}') - 100 for worker in cluster.workers] == before


def test_try_rpc_reports_each_call(cluster: Cluster, probe: Probe) -> None:
    with tf.device(FIRST):
        result = try_rpc([probe.address, probe.address, new_address()], [ECHO, FAIL, ECHO], failure(5, "gone"))
    assert result.status_code.shape == [3]
    with cluster.session() as session:
        ran = session.run(result)
    assert ran.response.tolist() == [failure(5, "gone"), b"", b""]
    assert (ran.status_code.tolist(), ran.status_message[1]) == ([0, 5, 14], b"gone")


def test_equal_calls_are_neither_merged_nor_folded(cluster: Cluster, probe: Probe) -> None:
    with tf.device(FIRST):
        calls = [rpc(probe.address, ECHO, "x") for _ in range(2)]
    probe.take("calls")
    with cluster.session() as session:
        assert [session.run(calls) for _ in range(2)] == [[b"x", b"x"]] * 2
    assert probe.take("calls") == 4


def test_8_mb_tensors_and_strings_pass_both_ways_and_between_workers(cluster: Cluster) -> None:
    numbers, strings = tf1.placeholder(tf.float32, [None]), tf1.placeholder(tf.string, [None])
    with tf.device(FIRST):
        halfway = [numbers + 1, tf.strings.join([strings, "1"])]
    with tf.device(SECOND):
        back = [halfway[0] * halfway[0], tf.strings.join([halfway[1], "2"])]
    fed_numbers = np.arange(2 << 20, dtype=np.float32) % 1000
    fed_strings = np.array([bytes(range(256)) * (1 << 15), b"", b"\xff"], dtype=object)
    with cluster.session() as session:
        got_numbers, got_strings = session.run(back, {numbers: fed_numbers, strings: fed_strings})
    np.testing.assert_array_equal(got_numbers, (fed_numbers + 1) ** 2)
    assert got_strings.tolist() == [text + b"12" for text in fed_strings]


@pytest.mark.usefixtures("control_flow")
def test_a_conditional_spans_tasks(cluster: Cluster, probe: Probe) -> None:
    remote, text = tf1.placeholder(tf.bool, []), tf1.placeholder(tf.string, [])

    def call() -> tf.Tensor:
        with tf.device(FIRST):
            reply = rpc(probe.address, ECHO, text)
        with tf.device(SECOND):
            return tf.strings.join([reply, " called"])

    chosen = tf.cond(remote, call, lambda: tf.strings.upper(text))
    probe.take("calls")
    with cluster.session() as session:
        assert [session.run(chosen, {remote: flag, text: "a"}) for flag in (False, True, False)] == [
            b"A",
            b"a called",
            b"A",
        ]
    assert probe.take("calls") == 1


@pytest.mark.usefixtures("control_flow")
def test_nested_loops_span_tasks(cluster: Cluster, probe: Probe) -> None:
    turns = tf1.placeholder(tf.int32, [])

    def inner(j: tf.Tensor, text: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        with tf.device(FIRST):
            reply = rpc(probe.address, ECHO, text)
        with tf.device(SECOND):
            return j + 1, tf.strings.join([reply, "."])

    def outer(i: tf.Tensor, text: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return i + 1, tf.strings.join([tf.while_loop(lambda j, _: j < i, inner, (0, text))[1], "|"])

    _, text = tf.while_loop(lambda i, _: i < turns, outer, (0, ""))
    with cluster.session() as session:
        assert [session.run(text, {turns: n}) for n in (0, 4)] == [b"", b"|.|..|...|"]


@tf.function
def _halves(x: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    return x / 2, tf.reduce_sum(x)


def _dense(x: tf.Tensor, seed: float = 0) -> tf.Tensor:
    weights = tf.constant([[0.1 + seed, -0.2], [0.3, 0.1], [-0.1, -0.1]])
    return tf.nn.bias_add(tf.matmul(x, weights), [0.5, -0.25])


def _gelu(x: tf.Tensor) -> tf.Tensor:
    return tf.nn.gelu(x, approximate=True)


def _normalised(x: tf.Tensor, shape: list[int], axes: list[int]) -> tf.Tensor:
    x = tf.reshape(x, shape)
    mean = tf.reduce_mean(x, axes, keepdims=True)
    variance = tf.reduce_mean(tf.math.squared_difference(x, mean), axes, keepdims=True)
    return tf.nn.batch_normalization(x, mean, variance, tf.constant([1.0, 2, 3]), tf.constant([0.5, 4, 2]), 0.01)


ACTIVATIONS = (tf.nn.relu, tf.tanh, tf.sigmoid, tf.nn.leaky_relu, _gelu)
REWRITTEN: dict[str, Callable[[tf.Tensor, tf.Tensor], object]] = {
    "square and double": lambda x, n: (x * x, x + x + x, n * n),
    "division by constants and roots": lambda x, n: (x / 4.0, 1.0 / x, x / tf.sqrt(x), n // 2),
    "differences": lambda x, n: (tf.square(x - x[::-1]), 0.0 - x, x + (-x[0])),
    "neutral elements": lambda x, n: (x * 1.0, x + 0.0, x * 0.0, x * tf.ones([2, 2, 3]), tf.zeros_like(x) + x),
    "logarithms and powers": lambda x, n: (tf.math.log(1.0 + x), tf.exp(x) - 1.0, x**2.0, x**-0.5, x**3.0),
    "chains of unary ops": lambda x, n: (tf.exp(tf.sqrt(tf.abs(-x))), tf.floor(tf.square(tf.math.log(x)))),
    "logic": lambda x, n: (tf.logical_not(x > 2), tf.where(tf.constant(True), x, -x), tf.logical_not(tf.equal(n, 1))),
    "reductions": lambda x, n: (
        tf.reduce_max(tf.sqrt(x)),
        tf.reduce_sum(x[:1], 0),
        tf.argmax(-x, 1),
        tf.reduce_mean(x),
    ),
    "joins": lambda x, n: (
        tf.stack([x]),
        tf.concat([tf.concat([x, x], 0), x], 0),
        tf.stack([n, n + 1])[1],
        tf.add_n([x, x]),
    ),
    "unary ops around joins": lambda x, n: (
        tf.concat([tf.exp(x), tf.exp(x * 2)], 0),
        [tf.exp(y) for y in tf.split(x, 2)],
    ),
    "matrices": lambda x, n: (tf.matmul(tf.transpose(x), x), tf.nn.bias_add(tf.matmul(x, tf.ones([3, 2])), [1.0, 2.0])),
    "matrices and sums": lambda x, n: tf.matmul(x, tf.ones([3, 2])) + tf.constant([1.0, 2.0]),
    "dense layers": lambda x, n: [f(_dense(x, seed / 10)) for seed, f in enumerate(ACTIVATIONS)],
    "residual layers": lambda x, n: tf.nn.relu(_dense(x) + tf.matmul(x * x, tf.ones([3, 2]))),
    "activations": lambda x, n: (x * tf.sigmoid(x), tf.nn.leaky_relu(x - 3, 2.0), tf.nn.leaky_relu(x - 3, -1.0)),
    "normalisation": lambda x, n: (_normalised(x, [1, 2, 3], [2]), _normalised(x, [1, 1, 2, 3], [1, 2])),
    "hash buckets": lambda x, n: tf.strings.to_hash_bucket_fast(tf.as_string(n - 5), 1000),
    "masks and sorting": lambda x, n: (tf.boolean_mask(n, n > 1), tf.sort(n), tf.argsort(x), tf.repeat(n, n)),
    "scaled maxima": lambda x, n: (tf.maximum(x - 3, (x - 3) * 0.25), tf.maximum(x - 3, 0.0)),
    "shapes": lambda x, n: (
        tf.shape(x),
        tf.reshape(tf.reshape(x, [-1]), [3, 2]),
        tf.tile(x, [1, 1]),
        tf.fill(tf.shape(n), 2),
    ),
    "functions": lambda x, n: _halves(x),
    "cases": lambda x, n: tf.switch_case(n[0], [lambda: x, lambda: -x, lambda: x * 3]),
    "strings": lambda x, n: (
        tf.strings.to_number(tf.as_string(n)),
        tf.strings.regex_replace(tf.as_string(n), "1", "x"),
    ),
}


@pytest.mark.parametrize("name", REWRITTEN)
def test_what_the_optimiser_makes_gives_tensorflows_values(cluster: Cluster, name: str) -> None:
    x, n = tf1.placeholder(tf.float32, [2, 3]), tf1.placeholder(tf.int32, [None])
    results = []
    for device in (CHIEF, FIRST):
        with tf.device(device):
            fetches = [tf.identity(tensor) for tensor in tf.nest.flatten(REWRITTEN[name](tf.abs(x), tf.abs(n)))]
        with cluster.session() as session:
            results.append(session.run(fetches, {x: [[1, 2, 3], [4, 5, 6]], n: [1, 7]}))
    for theirs, ours in zip(*results, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        if ours.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-6)
        else:
            np.testing.assert_array_equal(ours, theirs)


def test_a_call_leaves_its_graphs_version_alone(graph: tf.Graph) -> None:
    try_rpc("a:1", ECHO, "")
    assert graph.graph_def_versions.producer == tf.version.GRAPH_DEF_VERSION


def test_calls_run_inside_functions_and_between_protocol_buffer_ops(cluster: Cluster, probe: Probe) -> None:
    files = FileDescriptorSet()
    StringValue.DESCRIPTOR.file.CopyToProto(files.file.add())
    schema = {"message_type": "google.protobuf.StringValue", "field_names": ["value"]}
    schema["descriptor_source"] = b"bytes://" + files.SerializeToString()

    @tf.function
    def echo(words: tf.Tensor, turns: tf.Tensor) -> tf.Tensor:
        for _ in tf.range(turns):
            requests = tf.io.encode_proto(tf.ones([2, 1], tf.int32), [words[:, None]], **schema)
            result = try_rpc(probe.address, ECHO, requests)
            if tf.reduce_all(tf.equal(result.status_code, 0)):
                values = tf.io.decode_proto(result.response, output_types=[tf.string], **schema).values[0]
                words = tf.reshape(values, [2]) + "!"
        return words

    words, turns = tf1.placeholder(tf.string, [2]), tf1.placeholder(tf.int32, [])
    with tf.device(FIRST):
        echoed = echo(words, turns)
    with cluster.session() as session:
        assert session.run(echoed, {words: ["a", "é"], turns: 3}).tolist() == [b"a!!!", "é!!!".encode()]


def test_variables_live_on_the_worker_until_a_reset(cluster: Cluster) -> None:
    with tf.device(f"{FIRST}/cpu:1"):
        counter = tf.Variable(10, name="counter")
        bumped = counter.assign_add(2)
    with cluster.session() as session:
        session.run(counter.initializer)
        assert session.run(bumped) == 12
    with cluster.session() as session:
        assert session.run(bumped) == 14
    tf1.Session.reset(f"grpc://{cluster.master}")
    with cluster.session() as session, pytest.raises(tf.errors.NotFoundError, match="counter"):
        session.run(bumped)


def test_a_partial_run_feeds_and_fetches_while_the_step_runs(cluster: Cluster) -> None:
    a, b = tf1.placeholder(tf.int32, []), tf1.placeholder(tf.int32, [])
    with tf.device(FIRST):
        early = -a
        late = early * b
    with cluster.session() as session:
        handle = session.partial_run_setup([early, late], [a, b])
        assert session.partial_run(handle, early, {a: 3}) == -3
        assert session.partial_run(handle, late, {b: 5}) == -15


def test_stats_costs_and_partitions_reach_the_run_metadata(cluster: Cluster, probe: Probe) -> None:
    with tf.device(FIRST):
        reply = rpc(probe.address, ECHO, tf1.placeholder_with_default("four", []), name="call")
    metadata = tf1.RunMetadata()
    with cluster.session(tf1.ConfigProto(graph_options=tf1.GraphOptions(build_cost_model=1))) as session:
        options = tf1.RunOptions(trace_level=tf1.RunOptions.FULL_TRACE, output_partition_graphs=True)
        session.run(reply, options=options, run_metadata=metadata)
    timed = {
        node.node_name: (device.device, node) for device in metadata.step_stats.dev_stats for node in device.node_stats
    }
    device, call = timed["call"]
    assert device == "/job:allcall/replica:0/task:0/device:CPU:0" and call.all_end_rel_micros > 0
    assert call.output[0].tensor_description.allocation_description.requested_bytes >= 4
    assert next(node.compute_cost for node in metadata.cost_graph.node if node.name == "call") > 0
    assert "Rpc" in [node.op for partition in metadata.partition_graphs for node in partition.node]


@pytest.mark.parametrize(
    ("name", "feeds", "fetch"),
    [("cond_rpc_if", ("primary", "backup"), "out_reply"), ("function_with_rpc", ("one",), "out_one")],
)
def test_a_tensorflow_1_graph_runs_again(
    cluster: Cluster, probe: Probe, name: str, feeds: list[str], fetch: str
) -> None:
    path = RECORDED / name / "graph.pb"
    tf.import_graph_def(declare_ops(tf1.GraphDef.FromString(path.read_bytes()), device=SECOND), name="")
    with cluster.session() as session:
        assert session.run(f"{fetch}:0", {f"{feed}:0": probe.address for feed in feeds}) == b"\n\x01A"


def test_eager_mode_and_misfit_shapes_are_explained() -> None:
    with context.eager_mode(), pytest.raises(RuntimeError, match="needs graph mode"):
        rpc("a:1", WHO, "")
    with pytest.raises(ValueError, match="incompatible|not compatible"):
        rpc(["a:1", "b:1"], WHO, ["", "", ""])


def graph_run(*words: str | Path) -> tuple[int, dict[str, object]]:
    ran = subprocess.run([ALLCALL, "graph", "run", *words], capture_output=True, text=True, timeout=120)
    return ran.returncode, json.loads(ran.stdout or json.dumps({"stderr": ran.stderr}))


@pytest.mark.parametrize(
    "name",
    [
        "add_a_b",
        "rpc_strict",
        "rpc_try",
        "pipeline_add",
        "function_with_rpc",
        "while_rpc_frames",
        "invalid_missing_feed",
    ],
)
def test_the_command_gives_the_same_through_the_master(
    cluster: Cluster, probe: Probe, tmp_path: Path, name: str
) -> None:
    case = (RECORDED / name / "case.json").read_text().replace("$DEAD", new_address())
    for symbol in ("$A", "$B", "$C"):
        case = case.replace(symbol, probe.address)
    step = json.loads(case)["steps"][0]
    (tmp_path / "feeds.json").write_text(json.dumps(step["feeds"]))
    fetches = [f"--fetch={fetch.removesuffix(':0')}" for fetch in step["fetches"]]
    words = [RECORDED / name / "graph.pb", "--feeds", tmp_path / "feeds.json", *fetches]
    local_exit, local = graph_run(*words)
    exit, remote = graph_run(*words, "--master", cluster.master, "--trace", tmp_path / "trace.json")
    assert (exit, remote.get("code"), remote.get("outputs")) == (local_exit, local["code"], local["outputs"]), remote
    assert local["code"] == step["outcome"].get("code", 0)


def test_the_command_runs_a_text_graph_with_ops_that_only_tensorflow_has(
    cluster: Cluster, probe: Probe, tmp_path: Path, graph: tf.Graph
) -> None:
    text, count = tf1.placeholder(tf.string, [], "text"), tf1.placeholder(tf.int64, [1], "count")
    tf.strings.upper(rpc(probe.address, ECHO, tf.tile([text], count)), name="loud")
    words = ["--master", f"grpc://{cluster.master}", "--feed=text=hi", "--feed=count:0=[2]", "--fetch=loud"]
    for as_text in (True, False):
        path = tf.io.write_graph(graph, str(tmp_path), "graph", as_text)
        exit, ran = graph_run(path, *words)
        assert (exit, ran["outputs"]) == (0, {"loud": {"dtype": "string", "shape": [2], "values": ["HI", "HI"]}}), ran
    wait_until(lambda: all(worker.holds_nothing() for worker in cluster.workers), "the sessions to close")


def test_the_command_tells_a_refused_graph_from_a_failed_step(cluster: Cluster, probe: Probe, tmp_path: Path) -> None:
    rpc(probe.address, SLEEP, sleep_for(600_000), name="slow")
    slow = tf.io.write_graph(tf1.get_default_graph(), str(tmp_path), "slow.pb", as_text=False)
    (tmp_path / "odd").write_text("node { name: 'slow' op: 'Frobnicate' }")

    def outcome(path: str | Path, master: str, *flags: str) -> tuple[int, object]:
        exit, ran = graph_run(path, "--fetch=slow", "--master", master, *flags)
        return exit, ran["status"]

    assert outcome(tmp_path / "odd", cluster.master) == (2, "NOT_FOUND")
    assert outcome(slow, new_address()) == (1, "UNAVAILABLE")
    assert outcome(slow, cluster.master, "--deadline=3s") == (1, "DEADLINE_EXCEEDED")

    probe.take("calls")
    with subprocess.Popen([ALLCALL, "graph", "run", slow, "--fetch=slow", "--master", cluster.master]) as command:
        wait_until(lambda: probe.take("calls"), "the call")
        command.terminate()
        assert command.wait(60) == 130
    wait_until(lambda: all(worker.holds_nothing() for worker in cluster.workers), "the sessions to close")
