"""Threads, forks, Ctrl-C and the end of a process."""

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import ECHO, Lab

import allcall

SLOW = {"delay_ms": 60_000}


def script(lab: Lab, body: str) -> list[str]:
    start = (
        f"import allcall, asyncio, gc, os, signal, threading\naddress, ECHO, SLOW = {lab.address!r}, {ECHO!r}, {SLOW}\n"
    )
    # A test that runs in the background inherits an ignored SIGINT.
    start += "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    return [sys.executable, "-c", start + textwrap.dedent(body)]


def test_threads_share_a_client_and_wait_without_the_gil(lab: Lab) -> None:
    client = allcall.Client()

    def batch(first: int) -> list[int]:
        requests = [{"id": first + n, "delay_ms": 1000} for n in range(5)]
        return [response["id"] for response in client.responses(lab.address, ECHO, requests)]

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(batch, range(1, 41, 5)), []) == list(range(1, 41))
    seen = lab.seen()
    assert seen.most_running > 5 and seen.connections == 1


def test_both_sides_of_a_fork_go_on(lab: Lab) -> None:
    body = """
        import pyarrow
        client, waiting = allcall.Client(), allcall.AsyncClient()
        f, table = allcall.Map(address, ECHO, select=".id"), pyarrow.table({"id": [1, 2]})

        def check():
            assert client.responses(address, ECHO, {"id": 1}) == [{"id": 1}]
            assert asyncio.run(waiting.responses(address, ECHO, {"id": 2})) == [{"id": 2}]
            assert f(table)["response"].to_pylist() == [1, 2]

        check()
        running = client.scatter(address, ECHO, [{}, {"id": 3, "delay_ms": 500}])
        next(running)
        if os.fork() == 0:
            check()
            try:
                next(running)
            except RuntimeError as error:
                print(error)
            del client, waiting, f, running
            gc.collect()
            raise SystemExit
        assert os.wait()[1] == 0
        assert next(running).response["id"] == 3
        check()
    """
    assert "before a fork" in subprocess.check_output(script(lab, body), text=True, timeout=120)
    # The parent has kept its three connections.
    assert lab.seen().connections == 6


def call_in_worker(client: allcall.Client, address: str) -> allcall.Outcome[object]:
    return client.call(address, ECHO, {"id": os.getpid()})


def test_a_client_pickles_as_its_options(lab: Lab, lab_pb2: object) -> None:
    client = allcall.Client(schema=lab_pb2, header={"x-tag": "t"})
    assert pickle.loads(pickle.dumps(client)).responses(lab.without_reflection, ECHO) == [{"tag": "t"}]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert all(o.ok for o in pool.starmap(call_in_worker, [(client, lab.without_reflection)] * 4))


@pytest.mark.parametrize(
    "batch",
    [
        "client.gather(address, ECHO, [SLOW] * 5000)",
        "[*client.streams([address] * 4, 'lab.Lab/Count', {'delay_ms': 10})]",
        "asyncio.run(allcall.AsyncClient(concurrency=4).gather(address, ECHO, [SLOW] * 5000))",
        "import pyarrow; f = allcall.Map(address, ECHO, concurrency=4); f(pyarrow.Table.from_pylist([SLOW] * 5000))",
    ],
)
def test_ctrl_c_aborts_the_batch_and_leaves_the_client_usable(lab: Lab, batch: str) -> None:
    body = f"""
        client = allcall.Client(concurrency=4)
        try:
            {batch}
        except KeyboardInterrupt:
            input()
            print(client.call(address, ECHO).status)
    """
    with subprocess.Popen(script(lab, body), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        lab.wait_until(lambda seen: seen.running == 4)
        process.send_signal(signal.SIGINT)
        lab.wait_until(lambda seen: seen.running == 0)
        assert process.communicate("\n", timeout=30)[0] == "OK\n"
    assert len(lab.seen().ids) <= 5


def test_a_process_ends_quietly_while_batches_run(lab: Lab) -> None:
    body = """
        client = allcall.Client()
        threading.Thread(target=client.gather, args=(address, ECHO, SLOW), daemon=True).start()
        waiting = allcall.AsyncClient().gather(address, ECHO, ({} for _ in range(10**9)))
        threading.Thread(target=asyncio.run, args=(waiting,), daemon=True).start()
        left = client.streams(address, "lab.Lab/Count", {"delay_ms": 1})
        for _ in range(50):
            next(left)
    """
    ended = subprocess.run(script(lab, body), capture_output=True, timeout=120, check=False)
    assert (ended.returncode, ended.stderr) == (0, b"")


def test_a_client_that_is_dropped_leaves_no_thread_or_socket(lab: Lab) -> None:
    body = """
        import time
        def held():
            return len(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd"))

        def use():
            allcall.Client().call(address, ECHO)
            asyncio.run(allcall.AsyncClient().call(address, ECHO))

        for _ in range(20):
            use()
        # tokio keeps one pair of sockets for signals.
        while held() > (1, 6):
            time.sleep(0.01)
    """
    subprocess.run(script(lab, body), timeout=60, check=True)


@pytest.mark.parametrize(
    "work",
    [
        "allcall.Client().gather(A, E, (slow() for _ in range(10**6)))",
        "allcall.Map(A, E, map=slow)(pyarrow.table({'id': range(10**6)}))",
    ],
)
def test_the_interpreter_ends_well_while_a_daemon_thread_is_in_a_batch(lab: Lab, work: str) -> None:
    program = f"""
import threading, pyarrow, allcall
A, E, began = {lab.address!r}, {ECHO!r}, threading.Semaphore(0)
def slow(*_):
    began.release()
    return dict(id=sum(number % 2 for number in range(9000)))
threading.Thread(target=lambda: {work}, daemon=True).start()
for _ in range(50):
    began.acquire()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60, check=False)
    assert (done.returncode, done.stderr) == (0, "")
