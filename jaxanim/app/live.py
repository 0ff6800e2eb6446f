"""The live page's server."""

import asyncio
import json

from aiohttp import WSMsgType, web

from jaxanim.app.connection import Command, Connection
from jaxanim.app.local import local_application
from jaxanim.app.studio import KEPT_SECONDS, MAX_TABS, Studio
from jaxanim.formats.validation import parsed

MAX_UPLOAD_BYTES = 40_000_000
_LOST = "The server has restarted, or this tab was away too long, so its photo and take are gone."


def live_application(studio: Studio, host: str) -> web.Application:
    async def connect(request: web.Request) -> web.StreamResponse:
        socket = web.WebSocketResponse(max_msg_size=MAX_UPLOAD_BYTES + 1, heartbeat=20, compress=False)
        await socket.prepare(request)
        if studio.tabs >= MAX_TABS:
            await socket.close(message=f"{MAX_TABS} tabs are open already. Close one.".encode())
            return socket
        key = request.query.get("key", "")
        lost, session = bool(key) and key not in studio.sessions, studio.enter(key)
        connection = Connection(studio, session, socket)
        try:
            await connection.tell(largest=MAX_UPLOAD_BYTES, error=_LOST if lost else "")
            async for message in socket:
                try:
                    if message.type == WSMsgType.BINARY:
                        connection.upload(message.data)
                    elif message.type == WSMsgType.TEXT:
                        await connection.obey(parsed(Command, json.loads(message.data[:1000])))
                except (ValueError, RecursionError) as error:
                    await connection.tell(error=str(error))
        finally:
            connection.close()
            studio.leave(session)
            asyncio.get_running_loop().call_later(KEPT_SECONDS + 1, studio.forget)
        return socket

    application = local_application("live", host)
    application.router.add_get("/live", connect)
    return application
