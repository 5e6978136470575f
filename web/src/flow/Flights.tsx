import type { Schemas } from "../api/client";
import type { Query } from "../api/useQuery";
import { level, number, shortClock } from "../ui/format";
import { Panel } from "../ui/Panel";
import { Loaded } from "../ui/states";
import type { Flight } from "./queries";

interface FlightsProps {
  title: string;
  query: Query<Schemas["RoutedFlights"]>;
  picked: string | null;
  stillCrossing: readonly string[];
  onPick: (flightId: string | null) => void;
}

const NEAR_PLAN_NM = 2;

function stayOf(entered: string, left: string): string {
  const [from, to] = [shortClock(entered), shortClock(left)];
  return from === to ? from : `${from}–${to}`;
}

export const callsignOf = (flight: Flight) => flight.callsign ?? flight.flight_id;

function Route({ flight, isCrossing }: { flight: Flight; isCrossing: boolean }) {
  if (isCrossing) return <span className="bad">in area</span>;
  if (flight.changed) return <span className="flow-tried">moved</span>;
  if (flight.source === "model") {
    const isOff = flight.apart_nm! > NEAR_PLAN_NM;
    return (
      <span className={isOff ? "accent" : "muted"}>
        {isOff ? `${number(flight.apart_nm)} NM off plan` : "near plan"}
      </span>
    );
  }
  return (
    <span className="muted" title={flight.note ?? undefined}>
      {flight.source === "plan" ? "as planned" : flight.source}
    </span>
  );
}

export function Flights({ title, query, picked, stillCrossing, onPick }: FlightsProps) {
  const { total = 0, flights = [] } = query.data ?? {};
  const isTimed = flights.some((flight) => flight.entered_at);
  const hasAirports = flights.some((flight) => flight.origin ?? flight.destination);
  const count = flights.length < total ? `First ${flights.length} of ${number(total)}` : number(total);
  return (
    <Panel
      flush
      className={`flow-flights ${query.loading ? "flow-stale" : ""}`}
      title={title}
      actions={
        query.data && (
          <span className="muted small">
            {count} {total === 1 ? "flight" : "flights in all"}
          </span>
        )
      }
    >
      <Loaded query={query}>
        {() =>
          total ? (
            <table>
              <thead>
                <tr>
                  <th>Flight</th>
                  {(isTimed || hasAirports) && <th>{isTimed ? "In–out" : "From–to"}</th>}
                  {isTimed && <th>Level</th>}
                  <th>Route</th>
                </tr>
              </thead>
              <tbody>
                {flights.map((flight) => {
                  const { flight_id: id, entered_at, left_at } = flight;
                  const [enters, leaves] = [level(flight.entry_altitude), level(flight.exit_altitude)];
                  const airports = `${flight.origin ?? "?"}–${flight.destination ?? "?"}`;
                  return (
                    <tr
                      key={id}
                      className={id === picked ? "selected" : undefined}
                      onClick={() => onPick(id === picked ? null : id)}
                    >
                      <th scope="row">
                        <button
                          className="link mono"
                          aria-current={id === picked}
                          title={hasAirports ? airports : undefined}
                        >
                          <span>{callsignOf(flight)}</span>
                        </button>
                      </th>
                      {(isTimed || hasAirports) && (
                        <td className="mono">
                          {entered_at && left_at ? stayOf(entered_at, left_at) : airports}
                        </td>
                      )}
                      {isTimed && (
                        <td className="mono">
                          {enters}
                          {enters !== leaves && `${leaves > enters ? "↑" : "↓"}${leaves}`}
                        </td>
                      )}
                      <td>
                        <Route flight={flight} isCrossing={stillCrossing.includes(id)} />
                      </td>
                    </tr>
                  );
                })}
              </tbody>
            </table>
          ) : (
            <p className="flow-note">No flight is expected here. Pick another cell of the load.</p>
          )
        }
      </Loaded>
    </Panel>
  );
}
