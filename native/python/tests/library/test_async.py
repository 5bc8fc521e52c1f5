"""`AsyncClient`, and `Client` inside a running loop."""

import asyncio
from collections.abc import AsyncIterator

import pytest
from conftest import ECHO, Lab

import allcall


async def requests(count: int) -> AsyncIterator[dict[str, int]]:
    for id in range(1, count + 1):
        yield {"id": id}


def test_it_has_the_same_methods_and_serves_one_loop_after_another(lab: Lab) -> None:
    client, expected = allcall.AsyncClient(), [{"id": id} for id in range(1, 1501)]

    async def first() -> None:
        outcomes = await client.gather([lab.address, lab.dead], ECHO, {"id": 1})
        assert [o.status for o in outcomes] == ["OK", "UNAVAILABLE"]
        assert await client.responses(lab.address, ECHO, expected) == expected
        assert [o.response async for o in client.scatter(lab.address, ECHO, requests(1500))] == expected
        assert await client.gather(lab.address, ECHO, requests(0)) == []

    async def second() -> None:
        assert [event.seq async for event in client.streams(lab.address, "lab.Lab/Count", {"id": 2})] == [0, 1, None]
        assert (await client.call(lab.address, "lab.Lab/Sum", allcall.RequestStream(requests(4)))).response == {
            "id": 10
        }
        assert await client.responses(iter([lab.address] * 2), ECHO, requests(2)) == expected[:2]
        outcomes = await asyncio.gather(*(client.call(lab.address, ECHO, request) for request in expected[:300]))
        assert [o.response for o in outcomes] == expected[:300]

    asyncio.run(first())
    asyncio.run(second())
    assert lab.seen().connections == 1


def test_cancelling_a_task_aborts_its_calls_and_starts_no_other(lab: Lab) -> None:
    async def main() -> None:
        async with allcall.AsyncClient(concurrency=4) as client:
            task = asyncio.create_task(client.gather(lab.address, ECHO, [{"delay_ms": 60_000}] * 5000))
            await asyncio.to_thread(lab.wait_until, lambda seen: seen.running == 4)
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
            await asyncio.to_thread(lab.wait_until, lambda seen: seen.running == 0)
            assert len(asyncio.all_tasks()) == 1
            assert (await client.call(lab.address, ECHO)).ok

    asyncio.run(main())
    assert len(lab.seen().ids) == 5


def test_an_async_iterable_may_wait_for_the_outcomes_of_its_earlier_requests(lab: Lab) -> None:
    async def main() -> list[int]:
        answers: asyncio.Queue[int] = asyncio.Queue()

        async def doubling() -> AsyncIterator[dict[str, int]]:
            yield {"id": 1}
            while (last := await answers.get()) < 8:
                yield {"id": 2 * last}

        got = []
        async for outcome in allcall.AsyncClient().scatter(lab.address, ECHO, doubling()):
            assert outcome.response
            got.append(outcome.response["id"])
            answers.put_nowait(got[-1])
        return got

    assert asyncio.run(main()) == [1, 2, 4, 8]


def test_an_async_iterables_exception_is_raised(lab: Lab) -> None:
    async def broken() -> AsyncIterator[dict[str, int]]:
        yield {"id": 1}
        raise LookupError

    with pytest.raises(LookupError):
        asyncio.run(allcall.AsyncClient().gather(lab.address, ECHO, broken()))
    assert lab.seen().ids == [1]


def test_the_plain_client_works_inside_a_running_loop(lab: Lab) -> None:
    async def cell() -> bool:
        return allcall.Client().call(lab.address, ECHO).ok

    assert asyncio.run(cell())
