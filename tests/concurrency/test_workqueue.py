import asyncio
from contextlib import suppress

from hub.concurrency.workqueue import WorkQueue


async def test_a_key_is_handled_again_if_added_meanwhile_but_never_twice_at_once():
    calls, release = asyncio.Queue(), asyncio.Event()

    async def handle(key):
        calls.put_nowait(key)
        await release.wait()

    queue = WorkQueue("test", handle, workers=4)
    task = asyncio.create_task(queue.run())
    queue.add("a")
    assert await calls.get() == "a"
    for key in "aab":
        queue.add(key)
    assert await calls.get() == "b"
    release.set()
    assert await calls.get() == "a"
    queue.add_after("c", 0.01)
    queue.add_after("c", 600)
    assert await calls.get() == "c"
    task.cancel()


async def test_a_failure_is_tried_again_and_logged_once(caplog):
    attempts, done = [], asyncio.Event()

    async def handle(key):
        attempts.append(key)
        if len(attempts) < 3:
            raise OSError("down")
        done.set()

    queue = WorkQueue("test", handle, workers=1)
    task = asyncio.create_task(queue.run())
    queue.add("a")
    await done.wait()
    task.cancel()
    assert (attempts, caplog.messages) == (["a"] * 3, ["test a: down; trying again"])


async def test_it_ends_even_if_a_handler_drops_the_cancellation():
    entered = asyncio.Event()

    async def handle(key):
        entered.set()
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()

    queue = WorkQueue("test", handle, workers=1)
    task = asyncio.create_task(queue.run())
    queue.add("a")
    await entered.wait()
    task.cancel()
    assert (await asyncio.wait([task], timeout=30))[0] == {task}
