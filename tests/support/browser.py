import asyncio
import threading
from contextlib import contextmanager

from aiohttp import web

PATIENCE = 120_000
"""Milliseconds: the first frame waits for compiling."""


@contextmanager
def served(application, address=":0"):
    """On any free port, or again at an address that this gave before."""
    loop, runner = asyncio.new_event_loop(), web.AppRunner(application, shutdown_timeout=0.2)
    thread = threading.Thread(target=loop.run_forever)
    thread.start()

    async def start():
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", int(address.rpartition(":")[2])).start()

    try:
        asyncio.run_coroutine_threadsafe(start(), loop).result()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
