"""``demo``."""

from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foretrack.cli.app import app
from foretrack.cli.fetch import BaseUrl
from foretrack.cli.serve import with_address
from foretrack.errors import ForetrackError, InputError

if TYPE_CHECKING:
    from foretrack.server.running import Address


@app.command()
@with_address
def demo(
    site: Annotated[str, typer.Argument(metavar="SITE", help="paris (the default) or sfo.")] = "paris",
    folder: Annotated[
        Path | None, typer.Argument(help="For sfo: the data, if you have it already.", show_default=False)
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the console in a browser.")] = True,
    base_url: BaseUrl = None,
    *,
    address: "Address",
) -> None:
    """Open the console on real traffic. That of Paris or San Francisco is downloaded once."""
    from foretrack.server import demos
    from foretrack.server.running import run

    is_paris = site.lower() == "paris"
    if not is_paris and site.lower() != "sfo":
        raise InputError(f"the demos are paris and sfo. For your own files: foretrack serve --replay {site}")
    if is_paris and (folder or base_url):
        raise InputError("only 'demo sfo' takes a folder or --base-url")
    with suppress(KeyboardInterrupt), address.listen(or_any_port=True) as listener, ExitStack() as stack:
        service = demos.paris(stack) if is_paris else demos.san_francisco(stack, folder or _fetched(base_url))
        # With no terminal there is most likely nobody at a screen either.
        run(service, listener, address.access, browser and typer.get_text_stream("stdout").isatty())


def _fetched(base_url: str | None) -> Path:
    from platformdirs import user_cache_path

    from foretrack.ingest.sfo import fetch_sfo
    from foretrack.server.demos import SFO_MONTH

    folder = user_cache_path("foretrack") / "sfo"
    try:
        fetch_sfo(SFO_MONTH, folder, base_url=base_url)
    except ForetrackError as error:
        raise InputError(
            f"{error}. If you have the data, name its folder: foretrack demo sfo FOLDER"
        ) from None
    return folder
