"""Flows, from `Client` and `AsyncClient`."""

import asyncio
import pickle
from pathlib import Path

import pytest
from conftest import Lab

import allcall

TWICE = allcall.Flow.parse("""
inputs: [server, sample]
steps:
  first: {call: lab.Lab/Echo, to: $server, request: $sample}
  second: {call: lab.Lab/Echo, to: $server, request: '$first[0] | .id += 1'}
outputs:
  echoed: $second[0]
  big: $first[0].big
""")


def test_a_run_takes_values_and_keywords_and_gives_values(lab: Lab) -> None:
    feeds = {"server": lab.address, "sample": {"id": 1, "data": b"\xff", "big": 2**62 + 1}}
    # The options of batches do not reach a flow's steps.
    client = allcall.Client(quorum=9, select=".id", header={"x-tag": "usual"})
    outputs = client.run(pickle.loads(pickle.dumps(TWICE)), feeds, header={"x-tag": "own"})
    assert outputs["echoed"] == {"id": 2, "data": "/w==", "big": str(2**62 + 1), "tag": "own"}
    assert int(outputs["big"]) == 2**62 + 1
    assert client.run(TWICE, feeds, fetch="big").keys() == {"big"}
    assert lab.seen().ids == [1, 2, 1]
    assert (TWICE.inputs, TWICE.steps, TWICE.outputs) == (("server", "sample"), ("first", "second"), ("echoed", "big"))


def test_a_refusal_differs_from_a_failure(lab: Lab, tmp_path: Path) -> None:
    (tmp_path / "bad.yaml").write_text("steps:\n  one: {call: a.B/C, to: $nowhere}\n")
    with pytest.raises(allcall.BadBatch, match=r"bad\.yaml, line 2"):
        allcall.Flow(tmp_path / "bad.yaml")
    with pytest.raises(allcall.BadBatch, match="input `sample`"):
        lab.client.run(TWICE, {"server": lab.address})
    with pytest.raises(TypeError, match="quorum="):
        lab.client.run(TWICE, quorum=1)
    with pytest.raises(allcall.StatusError, match=rf"step `first` \(lab.Lab/Echo\) at {lab.address}") as raised:
        lab.client.run(TWICE, {"server": lab.address, "sample": {"fail": 3}})
    assert (raised.type, raised.value.status) == (allcall.StatusError, "INVALID_ARGUMENT")


def test_runs_of_asyncio_overlap_and_a_cancelled_one_aborts_its_calls(lab: Lab) -> None:
    async def main() -> None:
        client = allcall.AsyncClient()
        slow = asyncio.create_task(client.run(TWICE, {"server": lab.address, "sample": {"delay_ms": 60_000}}))
        runs = [client.run(TWICE, {"server": lab.address, "sample": {"id": id}}) for id in range(20)]
        assert [outputs["echoed"]["id"] for outputs in await asyncio.gather(*runs)] == list(range(1, 21))
        lab.wait_until(lambda seen: seen.running == 1)
        slow.cancel()
        with pytest.raises(asyncio.CancelledError):
            await slow
        lab.wait_until(lambda seen: seen.running == 0)

    asyncio.run(main())
