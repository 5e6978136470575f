import { clock, number, sentence } from "../ui/format";
import { Facts, Panel } from "../ui/Panel";
import type { Status } from "./queries";

/** What the server counts from, and how fresh it is. */
export function Inputs({ status }: { status: Status }) {
  const { flights, predicted_flights, posted_flights, posted_areas, files } = status;
  const read = files.map(({ role, read_at, error }) => [
    `${sentence(role)} read`,
    <span className={error ? "bad" : undefined}>{error ? "not updated" : `${clock(read_at)} UTC`}</span>,
  ]);
  const facts = {
    "Route model": flights ? status.model : null,
    Predicted: flights ? `${number(predicted_flights)}/${number(flights)}` : null,
    ...Object.fromEntries(read),
    "Posted flights": posted_flights || null,
    "Posted areas": posted_areas.length || null,
  };
  return (
    <Panel className="flow-inputs" title="Inputs">
      {flights > 0 && <Facts facts={facts} />}
      {flights === 0 && (
        <p className="muted">
          With <code>--plans</code> the load looks hours ahead, and shows planned and predicted routes side by
          side.
        </p>
      )}
    </Panel>
  );
}
