/** The lists of arrivals, close pairs and flights. */
import { useState } from "react";
import { type Aircraft, aircraftOf, nameOf } from "../live/aircraft";
import type { Picture } from "../live/stream";
import { number, percent, UNKNOWN } from "../ui/format";
import { Empty } from "../ui/states";
import { Rows } from "./Rows";
import { countdown, flightLevel, landingTime, landingWait, toneOf, trend } from "./words";

export interface ListProps {
  picture: Picture;
  selected: string | null;
  onSelect: (flight: string) => void;
}

const text = (name: string) => ({ name });
const numeric = (name: string) => ({ name, isNumber: true });

function Name({ aircraft, tabIndex }: { aircraft: Aircraft; tabIndex: number }) {
  return (
    <button className={`link name ${aircraft.alert ? toneOf(aircraft.alert) : ""}`} tabIndex={tabIndex}>
      <span>{nameOf(aircraft)}</span>
    </button>
  );
}

const Level = ({ aircraft }: { aircraft: Aircraft }) => (
  <td className="number">
    {flightLevel(aircraft)}
    {trend(aircraft) || "\u00a0"}
  </td>
);

const flightRows = ({ selected, onSelect }: ListProps) => ({
  keyOf: (aircraft: Aircraft) => aircraft.flight_id,
  isSelected: (aircraft: Aircraft) => aircraft.flight_id === selected,
  onPick: (aircraft: Aircraft) => onSelect(aircraft.flight_id),
});

export const arrivalsOf = (picture: Picture | null): Aircraft[] =>
  [...aircraftOf(picture).values()].filter((one) => one.landing_ms !== null && !one.onground);

export function Arrivals(props: ListProps) {
  const [airport, setAirport] = useState("");
  const arrivals = arrivalsOf(props.picture).sort((a, b) => a.landing_ms! - b.landing_ms!);
  const airports = [...new Set([airport, ...arrivals.map((one) => one.landing_airport)])]
    .filter(Boolean)
    .sort();
  if (!arrivals.length && !airport)
    return <Empty title="No arrivals">No flight is forecast to land soon.</Empty>;
  return (
    <>
      {(airports.length > 1 || airport) && (
        <label className="rows-note row">
          Airport
          <select value={airport} onChange={(event) => setAirport(event.target.value)}>
            <option value="">All</option>
            {airports.map((code) => (
              <option key={code}>{code}</option>
            ))}
          </select>
        </label>
      )}
      <Rows
        label="Arrivals"
        head={[text("Flight"), text("Likely at"), numeric("Level"), numeric("Lands"), numeric("In")]}
        items={arrivals.filter((one) => !airport || one.landing_airport === airport)}
        {...flightRows(props)}
      >
        {(aircraft, tabIndex) => (
          <>
            <td>
              <Name aircraft={aircraft} tabIndex={tabIndex} />
            </td>
            <td className="mono">{aircraft.landing_airport ?? UNKNOWN}</td>
            <Level aircraft={aircraft} />
            <td className="number">{landingTime(aircraft.landing_ms!)}</td>
            <td className="number accent">{landingWait(aircraft.landing_ms! - props.picture.now_ms!)}</td>
          </>
        )}
      </Rows>
    </>
  );
}

export function Pairs({ picture, selected, onSelect }: ListProps) {
  const aircraft = aircraftOf(picture);
  const pairs = picture.conflicts.filter(
    (pair) => aircraft.has(pair.flight_id) && aircraft.has(pair.other_id),
  );
  if (!pairs.length)
    return (
      <Empty title="No close pairs">No two flights are forecast to come close in the next minutes.</Empty>
    );
  return (
    <>
      <p className="rows-note">
        The chance that two flights come close if nobody intervenes. Controllers normally do.
      </p>
      <Rows
        label="Close pairs"
        head={[text("Flights"), numeric("Chance"), numeric("In"), numeric("Apart")]}
        items={pairs}
        keyOf={(pair) => `${pair.flight_id} ${pair.other_id}`}
        isSelected={(pair) => selected === pair.flight_id || selected === pair.other_id}
        onPick={(pair) => onSelect(selected === pair.flight_id ? pair.other_id : pair.flight_id)}
      >
        {(pair, tabIndex) => (
          <>
            <td>
              <button className="link name" tabIndex={tabIndex}>
                <span>
                  {nameOf(aircraft.get(pair.flight_id)!)}
                  <br />
                  {nameOf(aircraft.get(pair.other_id)!)}
                </span>
              </button>
            </td>
            <td className="number pink">{percent(pair.probability)}</td>
            <td className="number">{countdown(pair.at_ms - picture.now_ms!)}</td>
            <td className="number">
              {number(pair.distance_nm, 1)} NM
              <br />
              {number(Math.round(Math.abs(pair.vertical_ft) / 50) * 50)} ft
            </td>
          </>
        )}
      </Rows>
    </>
  );
}

export function Flights(props: ListProps & { flights: Aircraft[]; search: string }) {
  if (!props.flights.length) return <Empty title={props.search ? "No flight matches" : "No flights"} />;
  return (
    <Rows
      label="Flights"
      head={[text("Flight"), text("Type"), numeric("Level"), numeric("Knots"), numeric("Score")]}
      items={props.flights}
      {...flightRows(props)}
    >
      {(aircraft, tabIndex) => (
        <>
          <td>
            <Name aircraft={aircraft} tabIndex={tabIndex} />
          </td>
          <td className="mono">{aircraft.typecode ?? UNKNOWN}</td>
          <Level aircraft={aircraft} />
          <td className="number">{number(aircraft.groundspeed)}</td>
          <td className="number">{number(aircraft.score, 1)}</td>
        </>
      )}
    </Rows>
  );
}
