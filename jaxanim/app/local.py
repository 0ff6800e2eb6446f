"""A web application that only pages from its own address can use."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path

from aiohttp import web

from jaxanim.errors import InputError
from jaxanim.formats.files import reason

PAGES = Path(__file__).parent / "page"
LOOPBACK = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src blob: data:; media-src blob:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}
Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


def file_handler(path: Path) -> Handler:
    async def handle(_: web.Request) -> web.StreamResponse:
        return web.FileResponse(path)

    return handle


def local_application(page: str, host: str) -> web.Application:
    """It serves `page`.html at its root, and the other files beside that."""

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        # A foreign Host is another site's name, rebound to this address. A foreign Origin is another site's script.
        name = request.host.rsplit(":", 1)[0] if not request.host.endswith("]") else request.host
        foreign = request.headers.get("Origin", f"http://{request.host}") != f"http://{request.host}"
        if foreign or name.strip("[]").lower() not in (LOOPBACK, "localhost", "::1", host.lower()):
            raise web.HTTPForbidden(text="This page answers only to its own address.")
        return await handler(request)

    async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_HEADERS)

    application = web.Application(middlewares=[guard], client_max_size=4096)
    application.on_response_prepare.append(add_headers)
    application.router.add_get("/", file_handler(PAGES / f"{page}.html"))
    for path in (*PAGES.glob("*.js"), *PAGES.glob("*.css")):
        application.router.add_get(f"/{path.name}", file_handler(path))
    return application


def serve(application: web.Application, host: str, port: int) -> None:
    """Until Ctrl-C. Port 0 takes any free one."""

    async def run() -> None:
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.5)
        await runner.setup()
        try:
            try:
                await web.TCPSite(runner, host, port).start()
            except (OSError, OverflowError) as error:
                raise InputError(
                    f"Cannot listen on {host}, port {port}: {reason(error)}. Try another --port."
                ) from error
            print(f"Open http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}/", flush=True)
            await asyncio.Event().wait()
        finally:
            await runner.cleanup()

    asyncio.run(run())
