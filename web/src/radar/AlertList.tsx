import { memo, useState } from "react";
import { api, unwrap } from "../api/client";
import { type Alert, isNew, MOST_ALERTS, useAlerts } from "../live/alerts";
import { useSource } from "../live/context";
import { clock, date, sentence } from "../ui/format";
import { Icon } from "../ui/Icon";
import { Empty, Loaded } from "../ui/states";
import { Rows } from "./Rows";
import { toneOf } from "./words";

interface AlertListProps {
  /** The date by the feed's clock. */
  today: string;
  selected: string | null;
  onPick: (alert: Alert) => void;
}

export const AlertList = memo(function AlertList({ today, selected, onPick }: AlertListProps) {
  const source = useSource().id;
  const alerts = useAlerts();
  const [problem, setProblem] = useState("");

  async function acknowledge(those: Alert[], acknowledged: boolean) {
    try {
      for (const { id } of those) {
        const params = { path: { alert_id: id }, query: { source } };
        await unwrap(api.PUT("/api/alerts/{alert_id}/acknowledgement", { params, body: { acknowledged } }));
      }
      setProblem("");
    } catch (error) {
      setProblem(`That was not saved. ${(error as Error).message}`);
    }
    alerts.reload();
  }

  const row = (alert: Alert, tabIndex: number) => (
    <>
      <td className={isNew(alert) ? `alert ${toneOf(alert.kind)}` : "alert muted"}>
        <div>
          <button className="link name" tabIndex={tabIndex}>
            <span>{alert.callsign || alert.flight_id}</span>
          </button>
          <span className="badge">{sentence(alert.kind)}</span>
          <time className="mono small muted">
            {date(alert.raised_ms) !== today && `${date(alert.raised_ms).slice(5)} `}
            {clock(alert.raised_ms)}
          </time>
        </div>
        <p>{alert.reason}</p>
      </td>
      <td className="acknowledge">
        <button
          tabIndex={tabIndex}
          aria-label={`Acknowledge ${alert.callsign || alert.flight_id}`}
          aria-pressed={!isNew(alert)}
          title={isNew(alert) ? "Acknowledge" : "Acknowledged. Press to take that back."}
          onClick={(event) => {
            event.stopPropagation();
            void acknowledge([alert], isNew(alert));
          }}
        >
          <Icon name="check" />
        </button>
      </td>
    </>
  );

  return (
    <Loaded query={{ ...alerts, error: alerts.data?.length ? undefined : alerts.error }}>
      {(all) =>
        all.length ? (
          <>
            {(problem || alerts.error) && (
              <p className="rows-note bad" role="alert">
                {problem || "This list may be out of date."}
              </p>
            )}
            <Rows
              label="Alerts"
              items={all}
              keyOf={(alert) => alert.id}
              isSelected={(alert) => alert.flight_id === selected}
              onPick={onPick}
            >
              {row}
            </Rows>
            <p className="rows-note row rows-foot">
              <button disabled={!all.some(isNew)} onClick={() => acknowledge(all.filter(isNew), true)}>
                Acknowledge all
              </button>
              {all.length === MOST_ALERTS && `These are the newest ${MOST_ALERTS}.`}
            </p>
          </>
        ) : (
          <Empty title="No alerts">
            Flights that depart from the pattern will show here, with the reason.
          </Empty>
        )
      }
    </Loaded>
  );
});
