"""Each way in which a step can go wrong reaches Python as the right error, and leaves nothing behind."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import pytest
import tensorflow as tf
from conftest import Cluster
from servers import ECHO, FAIL, SLEEP, Probe, failure, sleep_for, wait_until

from allcall.tensorflow import rpc

tf1 = tf.compat.v1
FIRST, SECOND = "/job:allcall/task:0", "/job:allcall/task:1"


@pytest.fixture(autouse=True)
def nothing_is_left(cluster: Cluster) -> Iterator[None]:
    yield
    wait_until(lambda: all(worker.holds_nothing() for worker in cluster.workers), "the workers to let go")


def relayed(probe: Probe, method: object, request: object) -> tf.Tensor:
    """A call on the first worker, whose reply the second waits for, and then the master."""
    with tf.device(FIRST):
        reply = rpc(probe.address, method, request)
    with tf.device(SECOND):
        return tf.strings.join([reply, "!"])


def once_the_call_arrives(probe: Probe, step: Callable[[], object]) -> Future[object]:
    probe.take("calls")
    running = ThreadPoolExecutor(1).submit(step)
    wait_until(lambda: probe.take("calls"), "the call")
    return running


@pytest.mark.parametrize(
    ("code", "error"),
    [
        (5, tf.errors.NotFoundError),
        (7, tf.errors.PermissionDeniedError),
        # The master takes ABORTED for an effect of another failure, so the cancellation that it causes can come first.
        (10, (tf.errors.AbortedError, tf.errors.CancelledError)),
    ],
)
def test_a_failing_call_keeps_its_code_and_the_session(
    cluster: Cluster, probe: Probe, code: int, error: type[Exception] | tuple[type[Exception], ...]
) -> None:
    method = tf1.placeholder(tf.string, [])
    reply = relayed(probe, method, failure(code, "as asked"))
    with cluster.session() as session:
        for _ in range(25):
            with pytest.raises(error, match="as asked"):
                session.run(reply, {method: FAIL})
        assert session.run(reply, {method: ECHO}) == failure(code, "as asked") + b"!"


def test_tensorflows_own_error_stops_the_call(cluster: Cluster, probe: Probe) -> None:
    text = tf1.placeholder(tf.string, [])
    slow = relayed(probe, SLEEP, sleep_for(600_000))
    with tf.device(FIRST):
        negated = -tf.strings.to_number(text)
    with tf.device("/job:chief"):
        checked = tf.debugging.check_numerics(1 / negated, "not finite")
    with cluster.session() as session, pytest.raises(tf.errors.InvalidArgumentError, match="not finite"):
        session.run([slow, checked], {text: "0"})


def test_a_step_timeout_cancels_the_call(cluster: Cluster, probe: Probe) -> None:
    request = tf1.placeholder(tf.string, [])
    reply = relayed(probe, SLEEP, request)
    with cluster.session() as session:
        session.run(reply, {request: sleep_for(0)})
        probe.take("sleeps_cancelled")
        with pytest.raises(tf.errors.DeadlineExceededError):
            session.run(reply, {request: sleep_for(600_000)}, options=tf1.RunOptions(timeout_in_ms=2000))
        wait_until(lambda: probe.take("sleeps_cancelled"), "the call to be cancelled")


def test_closing_the_session_cancels_the_call(cluster: Cluster, probe: Probe) -> None:
    reply, session = relayed(probe, SLEEP, sleep_for(600_000)), cluster.session()
    running = once_the_call_arrives(probe, lambda: session.run(reply))
    session.close()
    assert isinstance(running.exception(60), tf.errors.CancelledError)
    wait_until(lambda: probe.take("sleeps_cancelled"), "the call to be cancelled")


def test_a_killed_worker_is_unavailable_and_serves_again_once_restarted(cluster: Cluster, probe: Probe) -> None:
    slow, quick = relayed(probe, SLEEP, sleep_for(600_000)), relayed(probe, ECHO, "again")
    with cluster.session() as session:
        running = once_the_call_arrives(probe, lambda: session.run(slow))
        cluster.workers[0].kill()
        error = running.exception(60)
        # TensorFlow's master does not close a session while one of its tasks is down.
        cluster.workers[0].start()
    assert isinstance(error, tf.errors.UnavailableError), error
    with cluster.session() as session:
        assert session.run(quick) == b"again!"


def test_sigterm_lets_a_running_step_finish(cluster: Cluster, probe: Probe) -> None:
    reply, worker = relayed(probe, SLEEP, sleep_for(2000)), cluster.workers[0]
    with cluster.session() as session:
        running = once_the_call_arrives(probe, lambda: session.run(reply))
        worker.process.terminate()
        error, exit = running.exception(60), worker.process.wait(60)
        worker.start()
    assert (error, exit) == (None, 0)


def test_what_cannot_run_is_named(cluster: Cluster, probe: Probe) -> None:
    with tf.device(FIRST):
        contents = tf.io.read_file(tf1.placeholder_with_default(__file__, []), name="reader")
    with cluster.session() as session, pytest.raises(tf.errors.NotFoundError, match=r"`reader` \(ReadFile\)"):
        session.run(contents)
    with tf.device("/job:chief"):
        misplaced = rpc(probe.address, ECHO, "")
    with cluster.session() as session, pytest.raises(tf.errors.OpError, match="must be placed on an allcall worker"):
        session.run(misplaced)


def test_memory_is_flat_over_10_000_steps(cluster: Cluster) -> None:
    x, worker = tf1.placeholder(tf.int32, [None]), cluster.workers[0]
    with tf.device(FIRST):
        negated = -x
    with cluster.session() as session, ThreadPoolExecutor(4) as threads:
        step = session.make_callable(negated, [x])

        def run(steps: int) -> int:
            assert all(threads.map(lambda n: step([n] * 256)[0] == -n, range(steps)))
            wait_until(lambda: worker.metric("steps") == 0, "the last clean-up")
            return worker.resident_kib()

        warm, held = run(1000), worker.metric("held_bytes")
        after = run(10_000)
        assert worker.metric("held_bytes") == held
    print(f"resident: {warm} KiB, and {after} KiB after 10,000 more steps")
    # Keeping even the 1 KiB tensor of each step would add 10 MiB.
    assert after - warm < 1536
