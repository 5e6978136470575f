import { useEffect, useRef } from "react";
import type { Schemas } from "../api/client";
import { type Aircraft, aircraftOf, nameOf } from "../live/aircraft";
import { useAlerts } from "../live/alerts";
import { usePicture, useSource } from "../live/context";
import { linkTo } from "../shell/route";
import { clock, duration, number, percent, sentence, UNKNOWN, withUnit } from "../ui/format";
import { Icon } from "../ui/Icon";
import { Facts, Panel } from "../ui/Panel";
import { Empty, Failure, Loading } from "../ui/states";
import { LEAST_WEIGHT } from "./drawFlight";
import { FlightCharts } from "./FlightCharts";
import { landingTime, landingWait, toneOf, trend } from "./words";

type Detail = Schemas["FlightDetail"];

function factsOf(aircraft: Aircraft, now: number) {
  const {
    altitude,
    onground,
    vertical_rate: rate,
    track,
    landing_ms: landing,
    landing_airport: airport,
  } = aircraft;
  const silentS = (now - aircraft.fix_ms) / 1000;
  return {
    Altitude: onground ? "On ground" : withUnit(altitude, "ft"),
    Speed: withUnit(aircraft.groundspeed, "kt"),
    "Climb, ft/min":
      rate === null || onground ? UNKNOWN : `${number(Math.round(rate / 50) * 50)}${trend(aircraft)}`,
    Track: track === null ? UNKNOWN : `${String(track).padStart(3, "0")}°`,
    [landing === null || !airport ? "Lands" : `Lands near ${airport}`]:
      landing === null ? UNKNOWN : <span className="accent">{landingTime(landing)}</span>,
    In: landing === null ? UNKNOWN : <span className="accent">{landingWait(landing - now)}</span>,
    Score: number(aircraft.score, 1),
    "Last fix": `${duration(silentS)} ago`,
  };
}

function identity({ typecode, registration, icao24, squawk, origin, destination }: Aircraft): string {
  const route = (origin || destination) && `${origin ?? "?"} to ${destination ?? "?"}`;
  return [typecode, registration, route, squawk && `squawk ${squawk}`, icao24].filter(Boolean).join(" · ");
}

function Outlook({ detail: { forecast, alternatives, model } }: { detail: Detail }) {
  const point = forecast.find(({ horizon }) => horizon === 300) ?? forecast.at(-1);
  const weights = alternatives.map(({ weight }) => weight).filter((weight) => weight >= LEAST_WEIGHT);
  if (!point) return <p className="small muted">No forecast for this flight now.</p>;
  return (
    <p className="small muted">
      Forecast by <span className="mono">{model}</span>
      {point.radius_90 !== null &&
        `: within ${number(point.radius_90, 1)} km after ${duration(point.horizon)}, 9 times in 10`}
      .
      {weights.length > 0 && (
        <span className="violet"> Alternatives: {weights.map((weight) => percent(weight)).join(", ")}.</span>
      )}
    </p>
  );
}

interface FlightPanelProps {
  flight: string;
  detail?: Detail;
  error?: Error;
  onClose: () => void;
}

export function FlightPanel({ flight, detail, error, onClose }: FlightPanelProps) {
  const picture = usePicture();
  const { threshold } = useSource();
  const aircraft = aircraftOf(picture).get(flight);
  const alerts = useAlerts().data?.filter((alert) => alert.flight_id === flight) ?? [];
  const lastName = useRef<string>(null);
  const name = aircraft ? nameOf(aircraft) : (lastName.current ?? alerts[0]?.callsign ?? flight);
  useEffect(() => void (aircraft && (lastName.current = name)));

  const actions = (
    <>
      {aircraft && <a href={linkTo("simulator", flight)}>Simulate</a>}
      <button className="quiet" aria-label="Deselect" title="Deselect (Esc)" onClick={onClose}>
        <Icon name="close" />
      </button>
    </>
  );
  return (
    <Panel className="flight" title={<span className="name accent">{name}</span>} actions={actions}>
      <div className="stack">
        {aircraft && identity(aircraft) && <p className="small muted">{identity(aircraft)}</p>}
        {alerts.slice(0, 2).map(({ id, kind, raised_ms, reason }) => (
          <p key={id} className={`small ${toneOf(kind)}`}>
            <b>
              {sentence(kind)} at {clock(raised_ms)}:
            </b>{" "}
            {reason}
          </p>
        ))}
        {!picture ? (
          <Loading />
        ) : !aircraft ? (
          <Empty title="Not being tracked">
            It has landed or left coverage.{alerts.length > 0 && " A cross marks the place of its alert."}
          </Empty>
        ) : (
          <>
            <Facts facts={factsOf(aircraft, picture.now_ms!)} />
            {error ? (
              <Failure error={error} />
            ) : !detail ? (
              <Loading />
            ) : (
              <>
                <FlightCharts detail={detail} threshold={threshold} />
                <Outlook detail={detail} />
              </>
            )}
          </>
        )}
      </div>
    </Panel>
  );
}
