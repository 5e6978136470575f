"""Simulated anomalies on real flights. They are scored apart from the live picture, and are never stored."""

from typing import Annotated

import polars as pl
from fastapi import APIRouter, HTTPException, Query
from pydantic import BaseModel, Field

from foretrack.anomaly.injections import ANOMALIES
from foretrack.anomaly.simulation import LASTS_S, LEAD_IN_S, Outcome, Simulator
from foretrack.live.candidates import MOST_LISTED, flights_of
from foretrack.server.service import Chosen, Current
from foretrack.tracks.schema import column

MOST_TRIED = 30

router = APIRouter(prefix="/api/simulator", tags=["simulator"])


class AnomalyKind(BaseModel):
    name: str
    bench: str
    description: str
    unit: str
    benched: list[float] = Field(description="The strengths that its bench uses.")
    span: tuple[float, float, float] | None = Field(description="The least and most strength, and a step.")
    sides: tuple[str, str] | None = Field(description="What `side` 0 and 1 mean.")


class Candidate(BaseModel):
    flight_id: str
    callsign: str | None
    typecode: str | None


class SimulatorChoices(BaseModel):
    anomalies: list[AnomalyKind]
    flights: list[Candidate] = Field(description=f"Up to {MOST_LISTED}, those in the air now first.")


class ScoredTrack(BaseModel):
    """Columns of one length."""

    time_ms: list[int]
    latitude: list[float]
    longitude: list[float]
    altitude: list[float | None] = Field(description="Feet.")
    groundspeed: list[float | None] = Field(description="Knots, as reported or else derived.")
    score: list[float | None]


class TrialAlert(BaseModel):
    kind: str
    raised_ms: int
    reason: str
    latitude: float
    longitude: float
    caused: bool = Field(description="The injection caused it: the flown track does not raise it.")


class Trial(BaseModel):
    track: ScoredTrack
    alerts: list[TrialAlert]


class SimulationResult(BaseModel):
    flight: Candidate
    anomaly: str
    strength: float
    side: int
    model: str
    threshold: float
    repeats_positions: bool = Field(description="The source repeats positions, so no freeze can be named.")
    onset_ms: int
    first_onset_ms: int
    last_onset_ms: int
    lasts_s: int = Field(description="The tracks reach this far to each side of the onset.")
    latency_s: float | None = Field(description="From the onset to the first alert caused. Null for a miss.")
    flown: Trial
    simulated: Trial


@router.get("")
def choices(source: Chosen, picture: Current) -> SimulatorChoices:
    """The anomalies of both benches, and the flights that are long enough to take one."""
    anomalies = [AnomalyKind(name=name, **vars(anomaly)) for name, anomaly in ANOMALIES.items()]
    flights = flights_of(source.watch).listed(picture).iter_rows(named=True)
    return SimulatorChoices(anomalies=anomalies, flights=[Candidate(**flight) for flight in flights])


@router.get("/simulation")
def simulation(
    source: Chosen,
    picture: Current,
    anomaly: Annotated[str, Query(max_length=100)],
    strength: float = 0,
    side: Annotated[int, Query(ge=0, le=1)] = 1,
    flight_id: Annotated[str | None, Query(description="By default, the first that is long enough.")] = None,
    at_ms: Annotated[
        int | None, Query(ge=0, le=2**53, description="The onset is the possible one nearest to this.")
    ] = None,
) -> SimulationResult:
    """Inject an anomaly into a flight, and score the simulated track beside the flown one."""
    watch, flights = source.watch, flights_of(source.watch)
    names = flights.listed(picture)["flight_id"][:MOST_TRIED] if flight_id is None else [flight_id]
    if not len(names):
        raise HTTPException(404, f"no flight has been in the air for {(LEAD_IN_S + LASTS_S) // 60} minutes")
    for name in names:
        track = flights.track(picture, name)
        if track.is_empty():
            raise HTTPException(404, "there is no such flight, or it is no longer being tracked")
        simulator = Simulator(track, picture.repeats_positions)
        if len(simulator.onsets_ms):
            break
    result = simulator.run(watch.monitor, anomaly, strength, 2 * side - 1, at_ms)
    known = {key: column(track, key).drop_nulls().last() for key in Candidate.model_fields}
    return SimulationResult(
        flight=Candidate.model_validate(known),
        anomaly=anomaly,
        strength=strength if ANOMALIES[anomaly].span else 0,
        side=side,
        model=watch.monitor.detector.name,
        threshold=watch.monitor.threshold,
        repeats_positions=picture.repeats_positions,
        onset_ms=result.onset_ms,
        first_onset_ms=simulator.onsets_ms[0],
        last_onset_ms=simulator.onsets_ms[-1],
        lasts_s=LASTS_S,
        latency_s=result.latency_s,
        flown=_trial(result.flown),
        simulated=_trial(result.simulated),
    )


def _trial(outcome: Outcome) -> Trial:
    track = outcome.track.select(
        pl.col("latitude", "longitude").round(5),
        pl.col("altitude", "groundspeed").round(0),
        pl.col("score").round(3),
        time_ms=pl.col("timestamp").dt.epoch("ms"),
    )
    alerts = outcome.alerts.with_columns(raised_ms=pl.col("raised_at").dt.epoch("ms"))
    return Trial.model_validate({"track": track.to_dict(as_series=False), "alerts": alerts.to_dicts()})
