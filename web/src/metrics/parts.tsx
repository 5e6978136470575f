/** What the three kinds of results share. */
import type { ReactNode } from "react";
import type { Schemas } from "../api/client";
import { colours, seriesColours } from "../styles/theme";

export const ALONE = " (score alone)";

export const distinct = <T, V>(rows: readonly T[], of: (row: T) => V) => [...new Set(rows.map(of))];

export interface Contender {
  name: string;
  colour: string;
  dashed: boolean;
  isLoaded: boolean;
}

/** The loaded model comes first. A detector's score alone has its colour, dashed. */
export function contenders(names: readonly string[], loaded: string): Contender[] {
  const family = (name: string) => name.replace(ALONE, "");
  const others = distinct(names, family).filter((name) => name !== loaded);
  return [...new Set(names)]
    .map((name) => {
      const place = others.indexOf(family(name));
      const colour = place < 0 ? colours.accent : seriesColours[1 + (place % (seriesColours.length - 1))]!;
      return { name, colour, dashed: name !== family(name), isLoaded: place < 0 };
    })
    .sort((a, b) => +b.isLoaded - +a.isLoaded);
}

export function Name({ name, colour, dashed }: Pick<Contender, "name"> & Partial<Contender>) {
  return (
    <span className="metrics-name">
      {colour && <i style={{ borderTop: `2px ${dashed ? "dashed" : "solid"} ${colour}` }} />}
      {name}
    </span>
  );
}

export interface Column<Row> {
  title: string;
  value: (row: Row) => number | null | undefined;
  format: (value: number | null | undefined, row: Row) => ReactNode;
  /** Marks the best value of the column. */
  best?: "highest" | "lowest";
}

interface ComparisonProps<Row> {
  label: string;
  heading: string;
  rows: readonly Row[];
  who: (row: Row) => Pick<Contender, "name"> & Partial<Contender>;
  columns: readonly Column<Row>[];
}

/** A region that the keyboard can scroll. */
export function Wide({ label, children }: { label: string; children: ReactNode }) {
  return (
    <div className="scroll metrics-wide" tabIndex={0} role="group" aria-label={label}>
      <table aria-label={label}>{children}</table>
    </div>
  );
}

export function Comparison<Row>({ label, heading, rows, who, columns }: ComparisonProps<Row>) {
  const bests = columns.map(({ value, best }) => {
    const known = rows.map(value).filter((one) => one != null);
    return best && (best === "highest" ? Math.max : Math.min)(...known);
  });
  return (
    <Wide label={label}>
      <thead>
        <tr>
          <th scope="col">{heading}</th>
          {columns.map(({ title }) => (
            <th key={title} scope="col" className="number">
              {title}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row, i) => (
          <tr key={i} className={who(row).isLoaded ? "metrics-loaded" : undefined}>
            <th scope="row">
              <Name {...who(row)} />
            </th>
            {columns.map(({ title, value, format }, place) => {
              const text = format(value(row), row);
              return (
                <td key={title} className="number">
                  {value(row) != null && value(row) === bests[place] ? <strong>{text}</strong> : text}
                </td>
              );
            })}
          </tr>
        ))}
      </tbody>
    </Wide>
  );
}

export function MeasuredOn({ results }: { results: Schemas["ModelMetrics"]["results"][number] }) {
  const { about, first_day, last_day } = results.data;
  return (
    <p className="metrics-data">
      <span className="muted">Measured on</span> {about}
      <br />
      <span className="muted">
        {first_day === last_day ? first_day : `${first_day} to ${last_day}`} (UTC). {results.summary}
      </span>
    </p>
  );
}
