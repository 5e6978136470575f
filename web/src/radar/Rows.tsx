import { type KeyboardEvent, type ReactNode, useEffect, useRef, useState } from "react";
import { number } from "../ui/format";

const MOST_ROWS = 200;
const PHONE = "(max-width: 760px) and (orientation: portrait)";

interface RowsProps<T> {
  label: string;
  head?: { name: string; isNumber?: boolean }[];
  items: readonly T[];
  keyOf: (item: T) => string | number;
  isSelected: (item: T) => boolean;
  onPick: (item: T) => void;
  /** The row's cells. Its buttons take `tabIndex`, and a click on any that does not stop it picks the row. */
  children: (item: T, tabIndex: number) => ReactNode;
}

/** A list that Tab enters at one row, and in which the up and down arrows move. */
export function Rows<T>({ label, head, items, keyOf, isSelected, onPick, children }: RowsProps<T>) {
  const [focused, setFocused] = useState<string | number>();
  const shown = items.slice(0, MOST_ROWS);
  const entry = Math.max(
    0,
    shown.findIndex((item) => keyOf(item) === focused),
  );

  const body = useRef<HTMLTableSectionElement>(null);
  const hasSelected = shown.some(isSelected);
  // The list shrinks to make room for the selected flight.
  useEffect(() => {
    if (!matchMedia(PHONE).matches)
      body.current?.querySelector(".selected")?.scrollIntoView({ block: "nearest" });
  }, [hasSelected]);

  function onKeyDown(event: KeyboardEvent<HTMLTableSectionElement>) {
    const to = { ArrowUp: entry - 1, ArrowDown: entry + 1, Home: 0, End: shown.length - 1 }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    const column = (event.target as Element).closest("td")?.cellIndex ?? 0;
    event.currentTarget.rows[to]?.cells[column]?.querySelector("button")?.focus();
  }

  return (
    <>
      <table className="rows" aria-label={label}>
        {head && (
          <thead>
            <tr>
              {head.map(({ name, isNumber }) => (
                <th key={name} className={isNumber ? "number" : undefined}>
                  {name}
                </th>
              ))}
            </tr>
          </thead>
        )}
        <tbody ref={body} onKeyDown={onKeyDown}>
          {shown.map((item, i) => (
            <tr
              key={keyOf(item)}
              className={isSelected(item) ? "selected" : undefined}
              onClick={() => onPick(item)}
              onFocus={() => setFocused(keyOf(item))}
            >
              {children(item, i === entry ? 0 : -1)}
            </tr>
          ))}
        </tbody>
      </table>
      {items.length > shown.length && (
        <p className="rows-note">{number(items.length - shown.length)} more. Search to find one.</p>
      )}
    </>
  );
}
