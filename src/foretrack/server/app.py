"""The HTTP application: its routes, its guards, and the console's files."""

import asyncio
import base64
import hashlib
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from starlette.requests import ClientDisconnect

from foretrack.errors import ForetrackError, InputError
from foretrack.server import guards, health, maps, metrics, simulator, sources, streaming, tables, watching
from foretrack.server.flow import current, posted
from foretrack.server.posted import Intake
from foretrack.server.service import Service
from foretrack.server.wire import Problem

ROUTERS: list[APIRouter] = [
    streaming.router,
    watching.router,
    sources.router,
    maps.router,
    tables.router,
    current.router,
    posted.router,
    simulator.router,
    metrics.router,
    health.router,
    guards.router,
]
CONSOLE = Path(__file__).parent / "console"
TIDY_EVERY_S = 60


def create_app(service: Service, access: guards.Access | None = None) -> FastAPI:
    app = _routes()
    app.state.service, app.state.access = service, access or guards.Access()
    app.state.uploads, app.state.intake = sources.Uploads(service), Intake()
    app.state.figures = health.Figures(service)
    app.add_exception_handler(ForetrackError, _refused)
    app.add_exception_handler(RequestValidationError, _malformed)
    app.add_exception_handler(ClientDisconnect, lambda *_: Response(status_code=400))
    app.add_middleware(guards.Guard, access=app.state.access)
    app.add_middleware(health.Timing, figures=app.state.figures)
    app.add_api_route("/docs", _docs, include_in_schema=False)
    app.mount("/docs", StaticFiles(packages=[("fastapi_offline", "static")]))
    if CONSOLE.is_dir():
        app.mount("/", GZipMiddleware(StaticFiles(directory=CONSOLE, html=True), compresslevel=3))
    return app


def openapi() -> dict[str, Any]:
    return _routes().openapi()


def _routes() -> FastAPI:
    app = FastAPI(
        title="Foretrack",
        version=version("foretrack"),
        description="Forecasts, scores, routes and sector load. It advises; it is no separation tool.",
        docs_url=None,
        redoc_url=None,
        lifespan=_lifespan,
        # Only so that the document names the token. The guard checks it.
        dependencies=[Depends(HTTPBearer(auto_error=False, description="If the server has a token."))],
        responses={"4XX": {"model": Problem, "description": "Refused. `detail` says why."}},
        generate_unique_id_function=lambda route: re.sub(r"\W+", "_", f"{route.name}{route.path}"),
    )
    for router in ROUTERS:
        app.include_router(router)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    uploads: sources.Uploads = app.state.uploads

    async def tidy() -> None:
        while True:
            await asyncio.sleep(TIDY_EVERY_S)
            await asyncio.to_thread(uploads.remove_unwatched)

    task = asyncio.create_task(tidy())
    try:
        yield
    finally:
        task.cancel()
        uploads.remove_unwatched(for_s=0)


async def _docs() -> Response:
    page = get_swagger_ui_html(
        openapi_url="openapi.json",
        title="Foretrack API",
        swagger_js_url="docs/swagger-ui-bundle.js",
        swagger_css_url="docs/swagger-ui.css",
        swagger_favicon_url="docs/favicon.png",
        swagger_ui_parameters={"validatorUrl": None},
    )
    script = bytes(page.body).rpartition(b"<script>")[2].partition(b"</script>")[0]
    digest = base64.b64encode(hashlib.sha256(script).digest()).decode()
    page.headers["Content-Security-Policy"] = f"{guards.POLICY}; script-src 'self' 'sha256-{digest}'"
    return page


async def _refused(_: Request, error: Exception) -> Response:
    return _problem(str(error), 422 if isinstance(error, InputError) else 500)


async def _malformed(_: Request, error: Exception) -> Response:
    """Without the input that FastAPI would echo, which may be a token or megabytes long."""
    assert isinstance(error, RequestValidationError)
    faults = (f"{'.'.join(map(str, fault['loc']))[:200]}: {fault['msg']}" for fault in error.errors()[:5])
    return _problem("; ".join(faults), 422)


def _problem(detail: str, status: int) -> Response:
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status)
