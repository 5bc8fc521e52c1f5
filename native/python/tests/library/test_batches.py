"""`Client`: broadcasting, outcomes, options and lazy iterables."""

import dataclasses
import itertools
import json
import pickle
import subprocess
import sys
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

import pytest
from conftest import ECHO, Lab

import allcall

pytestmark = pytest.mark.filterwarnings("error::allcall.JobWarning")


def ids(outcomes: Any) -> list[int | None]:
    return [o.response.get("id", 0) if o.ok else None for o in outcomes]


def numbered(*numbers: int) -> list[dict[str, int]]:
    return [{"id": number} for number in numbers]


def test_outcomes_have_the_fields_of_the_commands_rows(lab: Lab) -> None:
    addresses, request = [lab.address, lab.dead], {"id": 7, "big": 2**60, "delay_ms": 1}
    outcomes = allcall.Client(concurrency=64, timeout=20.0).gather(addresses, ECHO, request)
    command = [sys.executable, "-m", "allcall", "call", ",".join(addresses), ECHO, "-d", json.dumps(request)]
    rows = map(json.loads, subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout.splitlines())
    for outcome, row in zip(outcomes, rows, strict=True):
        assert row.pop("elapsed_ms") >= 0 and outcome.elapsed_ms >= 0
        assert row.items() <= dataclasses.asdict(outcome).items()
    assert [(o.ok, o.status, o.sent) for o in outcomes] == [(True, "OK", True), (False, "UNAVAILABLE", False)]
    assert pickle.loads(pickle.dumps(outcomes)) == outcomes


def test_scalars_repeat_and_vectors_pair(lab: Lab) -> None:
    gather, both = allcall.Client().gather, [lab.address, lab.second]
    assert ids(gather(lab.address, ECHO)) == [0]
    assert ids(gather(lab.address, ECHO, numbered(1, 2, 3))) == [1, 2, 3]
    assert ids(gather([lab.address] * 3, ECHO, {"id": 4})) == [4, 4, 4]
    for addresses in (both, tuple(both), iter(both), ",".join(both)):
        paired = gather(addresses, ECHO, iter(numbered(1, 2)))
        assert [(o.index, o.address, o.response) for o in paired] == [(0, both[0], {"id": 1}), (1, both[1], {"id": 2})]
    assert [o.method for o in gather(lab.address, ["Lab/Echo", "lab.Lab.Double"])] == [ECHO, "lab.Lab/Double"]
    crossed = gather(both, ECHO, numbered(1, 2), cross=True)
    assert (ids(crossed), [o.address for o in crossed]) == ([1, 1, 2, 2], both * 2)
    spread = gather([lab.dead, lab.address], ECHO, numbered(1, 2, 3), spread=True)
    assert (ids(spread), {o.address for o in spread}) == ([1, 2, 3], {lab.address})
    assert gather([], ECHO) == gather(lab.dead, ECHO, []) == gather(lab.dead, ECHO, iter([])) == []


def test_lengths_that_differ_send_nothing(lab: Lab) -> None:
    gather = allcall.Client().gather
    with pytest.raises(ValueError, match="cannot broadcast: 1 address but 2 requests"):
        gather([lab.address], ECHO, numbered(1, 2))
    with pytest.raises(allcall.BadBatch, match="2 addresses but 3 requests; add cross=True"):
        gather([lab.address, lab.second], ECHO, iter(numbered(1, 2, 3)))
    assert lab.seen().ids == []
    with pytest.raises(allcall.BadBatch, match="fewer addresses than requests"):
        gather(iter([lab.address]), ECHO, iter(numbered(1, 2)))


def test_calls_have_their_own_headers_and_a_batchs_are_merged_with_the_clients(lab: Lab) -> None:
    client = allcall.Client(header={"x-tag-a": "client", "x-tag-b": "kept"})
    assert client.responses(lab.address, ECHO, header=["X-Tag-A: batch"]) == [{"tag": "kept,batch"}]
    calls = [allcall.Call(lab.address, ECHO, {"id": 1}, {"x-tag-c": "own"}), allcall.Call(lab.second, ECHO)]
    assert client.responses(calls) == [{"id": 1, "tag": "client,kept,own"}, {"tag": "client,kept"}]
    assert lab.seen().connections == 2


def test_a_request_that_does_not_fit_fails_alone(lab: Lab) -> None:
    loop: dict[str, Any] = {}
    loop["numbers"] = loop
    requests: list[Any] = [
        {"id": 1},
        {"idd": 2},
        {"id": "x"},
        {"id": {3}},
        b"",
        None,
        loop,
        {"text": "\ud800"},
        {"id": 9},
    ]
    outcomes = allcall.Client().gather(lab.address, ECHO, requests)
    assert ids(outcomes) == [1, *[None] * 7, 9]
    assert {(o.status, o.sent) for o in outcomes[1:-1]} == {("INVALID_ARGUMENT", False)}
    assert "did you mean `id`" in outcomes[1].message and "type set" in outcomes[3].message
    assert sorted(lab.seen().ids) == [1, 9]


def test_responses_raises_for_the_call_that_failed_first(lab: Lab) -> None:
    requests = [{"id": 1, "fail": 5, "delay_ms": 500}, {"id": 2}, {"id": 3, "fail": 7}]
    with pytest.raises(allcall.StatusError, match="call 2 to .* failed: PERMISSION_DENIED: 3 is refused") as raised:
        allcall.Client().responses(lab.address, ECHO, requests)
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.code, error.status, error.outcome.index) == (7, "PERMISSION_DENIED", 2)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"timeuot": 1}, TypeError, "did you mean timeout="),
        ({"output": "x"}, TypeError, "no keyword output="),
        ({"concurrency": 0}, ValueError, "concurrency: "),
        ({"concurrency": True}, ValueError, "not True or False"),
        ({"timeout": -1}, ValueError, "timeout: it is a number of seconds"),
        ({"timeout": float("nan")}, ValueError, "timeout: it is a number of seconds"),
        ({"gzip": "no"}, ValueError, "gzip: it is True or False"),
        ({"expect": ".a +"}, ValueError, "expect: "),
        ({"tls": True, "plaintext": True}, ValueError, "tls=True.*plaintext=True|plaintext=True.*tls=True"),
        ({"cacert": Path("absent.pem")}, ValueError, "cacert: cannot open the file"),
        ({"proto": "absent.proto"}, ValueError, "absent.proto"),
        ({"schema": "lab.proto"}, TypeError, "a file goes with proto="),
        ({"header": {"a b": "SECRET"}}, ValueError, "header: "),
        ({"header": "SECRET"}, TypeError, "name: value"),
        ({"token_command": "echo SECRET; false"}, ValueError, "cannot get a token from token_command="),
    ],
)
def test_a_bad_option_is_refused_by_its_keyword(options: Any, error: type[Exception], message: str) -> None:
    with pytest.raises(error, match=message) as raised:
        allcall.Client(**options)
    assert "--" not in str(raised.value) and "SECRET" not in str(raised.value)


def test_every_keyword_is_a_flag_of_the_command_or_documented_as_pythons_own() -> None:
    usage = subprocess.check_output([sys.executable, "-m", "allcall", "call", "--help"], text=True).replace("-", "_")
    keywords = allcall.ClientOptions.__optional_keys__ | allcall.MapOptions.__optional_keys__
    own = {keyword for keyword in keywords if f"__{keyword}" not in usage.replace(",", " ").split()}
    assert own == {"schema", "progress", "response_type", "prefix", "raise_on_error"}


def test_bad_arguments_are_named(lab: Lab) -> None:
    client: Any = allcall.Client()
    with pytest.raises(TypeError, match="a request is a dict, a protobuf message or bytes, not str"):
        client.gather(lab.address, ECHO, '{"id": 1}')
    with pytest.raises(TypeError, match="not list"):
        client.call(lab.address, ECHO, [{}])
    with pytest.raises(TypeError, match="tls= belongs to the connections"):
        client.scatter(lab.address, ECHO, tls=True)
    with pytest.raises(allcall.BadBatch, match="Echo"):
        client.gather(lab.address, "lab.Lab/Ecoh")
    with pytest.raises(allcall.BadBatch, match="only `streams`"):
        client.gather(lab.address, "lab.Lab/Count")
    with pytest.raises(allcall.StatusError, match="schema= and a _pb2 module"):
        allcall.Client().gather(lab.without_reflection, ECHO)
    assert "try plaintext=True" in allcall.Client(tls=True).call(lab.address, ECHO, b"").message


def test_limits_and_policies_are_keywords_with_times_in_seconds(lab: Lab) -> None:
    client = allcall.Client(concurrency=3, retries=2, retry_on=["ABORTED"])
    assert all(o.ok for o in client.gather(lab.address, ECHO, [{"delay_ms": 100}] * 9))
    assert lab.seen().most_running == 3
    assert client.call(lab.address, ECHO, {"fail": 10}).attempts == 3
    assert client.call(lab.address, ECHO, {"fail": 10}, retries=0).attempts == 1
    for timeout in (0.05, timedelta(milliseconds=50), 0):
        assert client.call(lab.address, ECHO, {"delay_ms": 60_000}, timeout=timeout).status == "DEADLINE_EXCEEDED"
    assert client.call(lab.address, ECHO, timeout=None, show_metadata=True).trailers == {"x-cost": "3"}
    quorum = client.gather(lab.address, ECHO, [{"delay_ms": 60_000}, {}], quorum=1)
    assert [o.status for o in quorum] == ["CANCELLED", "OK"]
    waves = client.gather(lab.address, ECHO, [{"fail": 5}] * 400, waves="1%")
    assert [o.sent for o in waves] == [True] * 3 + [waves[3].sent] + [False] * 396


def test_expressions_check_and_select(lab: Lab) -> None:
    client = allcall.Client(expect=".id > 1", copy_input=True)
    outcomes = client.gather(lab.address, ECHO, numbered(1, 2), select="{twice: (2 * .id)}")
    assert [(o.status, o.input) for o in outcomes] == [("FAILED_PRECONDITION", {"id": 1}), ("OK", {"id": 2})]
    assert outcomes[1].response == {"twice": 4}
    with pytest.warns(allcall.JobWarning, match="paginate=True") as warned:
        allcall.Client().call(lab.address, "lab.Lab/List")
    assert warned[0].filename == __file__
    pages = allcall.Client().streams(lab.address, "lab.Lab/List", paginate=True, each=".items[]")
    assert [event.response for event in pages] == [0, 1, 2, 3, 4, None]


def test_scatter_reads_an_endless_iterable_only_as_needed_and_aborts_when_closed(lab: Lab) -> None:
    read = itertools.count()
    requests = ({"id": id, "delay_ms": 0 if id < 3 else 60_000} for id in read)
    outcomes = allcall.Client(concurrency=8).scatter(lab.address, ECHO, requests)
    assert lab.seen().ids == []
    assert ids(itertools.islice(outcomes, 3)) == [0, 1, 2]
    lab.wait_until(lambda seen: seen.running > 0)
    outcomes.close()
    lab.wait_until(lambda seen: seen.running == 0)
    assert next(read) < 3000


def test_a_request_is_sent_before_the_iterable_gives_the_next(lab: Lab) -> None:
    def requests() -> Iterator[dict[str, int]]:
        for id in range(1, 4):
            yield {"id": id}
            lab.wait_until(lambda seen, id=id: id in seen.ids)

    assert ids(allcall.Client().gather(lab.address, ECHO, requests())) == [1, 2, 3]


def test_an_iterables_exception_follows_the_outcomes_of_what_it_gave(lab: Lab) -> None:
    outcomes = allcall.Client().scatter(lab.address, ECHO, ({"id": 6 // n} for n in (3, 2, 1, 0)))
    assert ids(itertools.islice(outcomes, 3)) == [2, 3, 6]
    with pytest.raises(ZeroDivisionError):
        next(outcomes)


def test_a_batch_larger_than_every_queue_keeps_its_order(lab: Lab) -> None:
    assert ids(allcall.Client().scatter(lab.address, ECHO, ({"id": id} for id in range(3000)))) == list(range(3000))


def test_streams_yield_each_calls_messages_and_then_its_outcome(lab: Lab) -> None:
    events = list(allcall.Client().streams(lab.address, "lab.Lab/Count", numbered(2, 3)))
    for index, count in enumerate((2, 3)):
        own = [event for event in events if event.index == index]
        assert [event.seq for event in own] == [*range(count), None]
        assert ids(own[:-1]) == list(range(count)) and own[-1].status == "OK"
    raw = allcall.Client().streams(lab.without_reflection, "lab.Lab/Count", b"", max_messages=2)
    assert [event.response for event in raw] == [b"", b"\x08\x01", None]


def test_a_stream_of_requests_goes_to_every_address(lab: Lab) -> None:
    client, both = allcall.Client(), [lab.address, lab.second]
    for requests in (numbered(1, 2, 3), iter(numbered(1, 2, 3))):
        assert ids(client.gather(both, "lab.Lab/Sum", allcall.RequestStream(requests))) == [6, 6]
    broken = client.scatter(lab.address, "lab.Lab/Sum", allcall.RequestStream({"id": 1 // n} for n in (1, 0)))
    assert not next(broken).ok
    with pytest.raises(ZeroDivisionError):
        next(broken)


def test_progress_is_a_bar_on_pythons_stderr(lab: Lab, capsys: pytest.CaptureFixture[str]) -> None:
    allcall.Client().gather([lab.address, lab.dead], ECHO, numbered(1, 2), cross=True, progress=True)
    assert capsys.readouterr().err.split("\r")[-1].startswith(f"[{'#' * 24}] 4/4 calls, 2 failed")


def test_an_iterator_that_is_left_unread_gets_a_warning_and_a_list_gets_every_outcome(lab: Lab) -> None:
    requests, client = [{"fail": 5}] * 3000, allcall.Client(stop_on_error=True, concurrency=1)
    assert len(client.gather(lab.address, ECHO, requests)) == 3000
    with pytest.warns(allcall.JobWarning, match="the rest have no outcomes"):
        assert len(client.gather(lab.address, ECHO, iter(requests))) < 3000


def test_rpc_header_reaches_the_calls(lab: Lab) -> None:
    assert allcall.Client(rpc_header={"x-tag": "a"}).responses(lab.address, ECHO, select=".tag") == ["a"]
