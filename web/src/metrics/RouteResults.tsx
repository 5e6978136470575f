import type { Schemas } from "../api/client";
import { number, sentence, withUnit } from "../ui/format";
import { Panel } from "../ui/Panel";
import { Comparison, distinct } from "./parts";

type Row = Schemas["RouteAccuracy"];

function Bar({ percent }: { percent: number }) {
  return (
    <span className="metrics-bar">
      <span>
        <i style={{ width: `${percent}%` }} />
      </span>
      {number(percent, 1)}%
    </span>
  );
}

export function RouteResults({ results: { routes, measured_as } }: { results: Schemas["RouteResults"] }) {
  const titleOf = (row: Row) => sentence(row.setting) + (row.centre === "region" ? "" : `, ${row.centre}`);
  const isLoaded = (method: string) =>
    `${method},`.startsWith(`${measured_as},`) || method.startsWith(`${measured_as} `);
  return (
    <>
      <p className="muted">
        The share of flights whose every fix lay within 6, 15 and 30 NM of the predicted route, and the mean
        distance. The first row is the baseline, and the best is in bold.
      </p>
      {distinct(routes, titleOf).map((title) => {
        const rows = routes.filter((row) => titleOf(row) === title);
        return (
          <Panel key={title} title={title} actions={withUnit(rows[0]!.flights, "flights")} flush>
            <Comparison
              label={`Route accuracy: ${title}`}
              heading="Method"
              rows={rows}
              who={({ method }) => ({ name: method, isLoaded: isLoaded(method) })}
              columns={[
                ...([6, 15, 30] as const).map((nm) => ({
                  title: `Within ${nm} NM`,
                  value: (row: Row) => row[`within_${nm}_nm`],
                  format: (percent?: number | null) => <Bar percent={percent ?? 0} />,
                  best: "highest" as const,
                })),
                {
                  title: "Mean, NM",
                  value: (row) => row.mean_nm,
                  format: (nm) => number(nm, 2),
                  best: "lowest",
                },
                { title: "Lower by", value: (row) => row.lower_by, format: (gain) => `${number(gain, 1)}%` },
              ]}
            />
          </Panel>
        );
      })}
    </>
  );
}
