"""``serve``."""

import logging
import os
import re
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foretrack.cli.app import Flights, app
from foretrack.cli.options import option_group
from foretrack.cli.reading import with_read_options
from foretrack.cli.route_options import PredictorOptions, with_predictor_options
from foretrack.errors import InputError
from foretrack.files import check_apart, read_within

if TYPE_CHECKING:
    from foretrack.feeds.feed import Feed
    from foretrack.readers import ReadOptions
    from foretrack.server.running import Address

log = logging.getLogger(__name__)

FEEDS = "sbs://HOST, beast://HOST, the URL or path of an aircraft.json, adsblol:LAT,LON or opensky:LAT,LON."
_ADDRESS_OPTIONS = {
    "port": Annotated[
        int | None, typer.Option(min=0, max=65535, help="8000 by default. 0 takes any that is free.")
    ],
    "host": Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS", envvar="FORETRACK_HOST", help="127.0.0.1 by default. Any other needs a token."
        ),
    ],
    "token_file": Annotated[
        Path | None, typer.Option(help="A file that holds the token. FORETRACK_TOKEN gives it too.")
    ],
    "allow_host": Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A name that clients use, as through a proxy. May be repeated."),
    ],
}


def _address(
    port: int | None, host: str | None, token_file: Path | None, allow_host: list[str] | None
) -> "Address":
    from foretrack.server.guards import Access
    from foretrack.server.running import Address

    token = os.environ.get("FORETRACK_TOKEN") or None
    if token_file:
        token = read_within(token_file, 4096, "a token").decode("utf-8-sig", "replace").strip()
    return Address(host or "127.0.0.1", port, Access(token, allow_host or ()))


with_address = option_group("address", _ADDRESS_OPTIONS, _address)


@app.command()
@with_read_options
@with_predictor_options
@with_address
def serve(
    more: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="TRACKS")] = None,
    replay: Annotated[
        list[str] | None, typer.Option(metavar="TRACKS...", help="Replay these files, folders or globs.")
    ] = None,
    feed: Annotated[str | None, typer.Option(metavar="URL", help=f"Watch {FEEDS}")] = None,
    speed: Annotated[float | None, typer.Option(help="Replay this many times as fast.")] = None,
    start: Annotated[str | None, typer.Option(metavar="TIME", help="Replay from this time.")] = None,
    loop: Annotated[bool, typer.Option("--loop", help="Replay again and again.")] = False,
    poll: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Ask a web feed this often, within its limit.")
    ] = None,
    record: Annotated[Path | None, typer.Option(metavar="STORE", help="Add the fixes to this store.")] = None,
    alerts: Annotated[
        Path | None,
        typer.Option(help="Keep alerts in this SQLite file. By default a feed's go in your data folder."),
    ] = None,
    webhook: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help="Post new alerts here. With --feed, FORETRACK_WEBHOOK gives it too."
        ),
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(help="A model file or bundled name. Repeat it for each kind; general serves the rest."),
    ] = None,
    per_thousand: Annotated[
        float, typer.Option(help="How many of 1,000 normal flights may get a deviation alert.")
    ] = 10,
    flights: Flights = None,
    sectors: Annotated[Path | None, typer.Option(help="Sectors, as GeoJSON or OpenAir.")] = None,
    plans: Annotated[
        list[str] | None, typer.Option(help="Flight plans, read again when they change. May be repeated.")
    ] = None,
    capacities: Annotated[str | None, typer.Option(help="Table of sector, entries and occupancy.")] = None,
    predict_for: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILTER",
            help="Predict routes only for this traffic, as in callsign=UAL,DAL, origin=SFO or share=25%. "
            "The rest keep their plans. May be repeated.",
        ),
    ] = None,
    *,
    address: "Address",
    predicting: PredictorOptions,
    reading: "ReadOptions",
) -> None:
    """Watch a live feed or a replay, with a console and an HTTP API."""
    from foretrack.airspace.volumes import Airspace
    from foretrack.anomaly.monitor import Monitor
    from foretrack.feeds.opening import open_feed
    from foretrack.feeds.replay import Replay
    from foretrack.forecast.forecaster import Forecaster
    from foretrack.live.flow import Flow, FlowSources
    from foretrack.live.history import History
    from foretrack.live.recording import Recorder
    from foretrack.live.watch import Watch
    from foretrack.live.webhook import Webhook
    from foretrack.readers import read_tracks
    from foretrack.server.models import models_by_kind
    from foretrack.server.running import run
    from foretrack.server.service import MAIN, Service, Source

    if bool(replay) == bool(feed) or (more and not replay):
        raise InputError("give either --replay TRACKS... or --feed URL. 'foretrack demo' needs neither")
    if feed and (speed is not None or start or loop):
        raise InputError("--speed, --start and --loop are for --replay")
    if replay and poll:
        raise InputError("--poll is for --feed")
    files = [*(replay or []), *(more or [])]
    check_apart([alerts, record], files, flights, sectors, model, plans, capacities, predicting.files)
    if feed:
        # Old alerts go to a webhook only where the command itself asks for that.
        webhook = webhook or os.environ.get("FORETRACK_WEBHOOK")
    with suppress(KeyboardInterrupt), address.listen() as listener, ExitStack() as stack:
        models = models_by_kind(model or [])
        forecaster, monitor = Forecaster(models["forecast"]), Monitor(models["anomaly"], per_thousand)
        airspace = Airspace(sectors) if sectors else None
        # The flow keeps the reservations itself, since they change.
        predictor = replace(predicting, reservations=None, areas=None).predictor(
            models["route"], flights, reading
        )
        planned = FlowSources(
            airspace, plans, flights, predicting.reservations, predicting.areas, capacities, predict_for
        )
        flow = Flow(planned, predictor, reading)
        opened: Feed
        if feed:
            opened, tracks = open_feed(feed, receiver=reading.receiver, every=poll), None
        else:
            name = Path(files[0]).name + (f" and {len(files) - 1} more" if files[1:] else "")
            speed = 1 if speed is None else speed
            opened = Replay(
                read_tracks(files, flights, reading), speed=speed, start=start, loop=loop, name=name
            )
            tracks = opened.tracks
        name = stack.enter_context(closing(opened)).status().name
        history = stack.enter_context(closing(History(alerts or (_own_history(name) if feed else None))))
        recorder = stack.enter_context(closing(Recorder(record))) if record else None
        hook = stack.enter_context(closing(Webhook(webhook, history))) if webhook else None
        watch = stack.enter_context(Watch(opened, forecaster, monitor, history, recorder, hook))
        source = Source(MAIN, name, "feed" if feed else "replay", watch, tracks)
        service = Service({MAIN: source}, airspace, False, flights or [], reading, stack.enter_context(flow))
        run(service, listener, address.access)


def _own_history(feed_name: str) -> Path:
    """One for each feed, so that two servers mix neither their alerts nor what waits for their webhooks."""
    from platformdirs import user_data_path

    folder = user_data_path("foretrack") / "alerts"
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / (re.sub(r"[^\w.]+", "-", feed_name).strip("-.")[:100] + ".sqlite")
    log.info("Alerts are kept in %s.", path)
    return path
