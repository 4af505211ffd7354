"""The web server between the page and a `Workbench`."""

import asyncio
import inspect
import json
import secrets
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Mount, Route

from oboa.errors import OboaError
from oboa.studio.files.shared_text import Conflict
from oboa.studio.guard import LOOPBACK, Guard
from oboa.studio.studio_page import studio_html
from oboa.studio.workbench import Workbench

# The methods of a workbench that the page may call, by posting their arguments as JSON.
_QUESTIONS = ("state", "edition", "marks", "tables", "find", "least_sure", "check_rules", "scale")
_TRIALS = ("try_expression", "try_scale", "run_again", "cancel")
_ACTIONS = ("add_class", "set_color", "label", "correct", "erase", "save_rules", "keep_scale", "undo", "redo")
_KINDS = {"str": str, "int": int, "float": int | float}


@contextmanager
def serving(workbench: Workbench, port: int = 0) -> Iterator[Guard]:
    """Answer requests on another thread while the block runs. Port 0 stands for any that is free."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise OboaError(
            f"Cannot listen on port {port}: {error.strerror}. Give another --port, or none."
        ) from error
    # Without this, a small answer can wait 40 ms for the browser to acknowledge its header.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    token = secrets.token_urlsafe(24)
    app = Starlette(routes=[Mount(f"/{token}", routes=_routes(workbench))])
    guard = Guard(app, listener.getsockname()[1], token)
    config = uvicorn.Config(
        guard, log_config=None, access_log=False, lifespan="off", ws="none", proxy_headers=False
    )
    server = uvicorn.Server(config)

    def serve() -> None:
        # The usual loop of Windows prints a traceback whenever a browser drops a connection.
        with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
            runner.run(server.serve([listener]))

    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    try:
        yield guard
    finally:
        server.should_exit = True
        workbench.close()
        thread.join(1)


def _routes(workbench: Workbench) -> list[Route]:
    def page(request: Request) -> Response:
        return HTMLResponse(studio_html(workbench.ruleset.name))

    def blob(request: Request) -> Response:
        return _binary(workbench.blob(**request.path_params))

    def tile(request: Request) -> Response:
        return _binary(workbench.tile(**request.path_params))

    calls = (*_QUESTIONS, *_TRIALS, *_ACTIONS, "export")
    return [
        Route("/", page),
        Route("/blobs/{key}", blob),
        Route("/tiles/{key}/{step:int}/{row:int}/{col:int}", tile),
        *(Route(f"/{name}", _endpoint(getattr(workbench, name)), methods=["POST"]) for name in calls),
    ]


def _binary(content: bytes | None) -> Response:
    """What belonged to an edition that has gone is no error of the page's, so it just has no content."""
    return (
        Response(status_code=204)
        if content is None
        else Response(content, 200, None, "application/octet-stream")
    )


def _endpoint(method: Callable[..., Any]) -> Callable[[Request], Any]:
    signature = inspect.signature(method)

    async def answer(request: Request) -> Response:
        try:
            arguments = signature.bind(**json.loads(await request.body())).arguments
            for name, value in arguments.items():
                if not isinstance(value, _KINDS.get(signature.parameters[name].annotation, list)):
                    raise TypeError(f"'{name}' is of the wrong kind")
        except (TypeError, ValueError, RecursionError) as error:
            return JSONResponse({"error": f"The request is malformed: {error}."}, 400)
        try:
            return JSONResponse(await run_in_threadpool(method, **arguments))
        except OboaError as error:
            # The request was sound, and the answer to it is a message for the user.
            return JSONResponse({"error": str(error), "conflict": isinstance(error, Conflict)})

    return answer
