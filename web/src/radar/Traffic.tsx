import { type KeyboardEvent, useEffect, useRef, useState } from "react";
import { aircraftOf, nameOf } from "../live/aircraft";
import { type Alert, useNewAlertCount } from "../live/alerts";
import { usePicture } from "../live/context";
import { date } from "../ui/format";
import { Empty } from "../ui/states";
import { AlertList } from "./AlertList";
import { Arrivals, arrivalsOf, Flights, Pairs } from "./lists";
import { matcher } from "./words";

const TABS = ["Alerts", "Arrivals", "Pairs", "Flights"] as const;
const byName = new Intl.Collator("en", { numeric: true }).compare;

interface TrafficProps {
  search: string;
  onSearch: (search: string) => void;
  selected: string | null;
  onSelect: (flight: string) => void;
  onAlert: (alert: Alert) => void;
}

/** The search box and the four lists. */
export function Traffic({ search, onSearch, selected, onSelect, onAlert }: TrafficProps) {
  const picture = usePicture();
  const newAlerts = useNewAlertCount();
  const [chosen, setChosen] = useState<(typeof TABS)[number]>("Alerts");
  const box = useRef<HTMLInputElement>(null);
  const tab = search ? "Flights" : chosen;
  const isExact = (name: string) => +(name.toUpperCase() === search.trim().toUpperCase());
  const flights =
    tab !== "Flights"
      ? []
      : [...aircraftOf(picture).values()]
          .filter(matcher(search))
          .sort((a, b) => isExact(nameOf(b)) - isExact(nameOf(a)) || byName(nameOf(a), nameOf(b)));
  const counts = {
    Alerts: newAlerts,
    Arrivals: arrivalsOf(picture).length,
    Pairs: picture?.conflicts.length,
    Flights: search && flights.length,
  };

  useEffect(() => {
    function onKey(event: globalThis.KeyboardEvent) {
      if (event.key !== "/" || event.target === box.current) return;
      event.preventDefault();
      box.current?.select();
    }
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);

  function open(name: (typeof TABS)[number]) {
    setChosen(name);
    if (name !== "Flights") onSearch("");
  }

  function onTabKey(event: KeyboardEvent) {
    const step = { ArrowLeft: TABS.length - 1, ArrowRight: 1 }[event.key];
    if (!step) return;
    const next = (TABS.indexOf(tab) + step) % TABS.length;
    open(TABS[next]!);
    (event.currentTarget.children[next] as HTMLElement).focus();
  }

  const list = picture && { picture, selected, onSelect };
  return (
    <section className="traffic" aria-label="Traffic">
      <form
        role="search"
        onSubmit={(event) => {
          event.preventDefault();
          if (!flights[0] || !search) return;
          onSelect(flights[0].flight_id);
          onSearch("");
        }}
      >
        <input
          ref={box}
          type="search"
          aria-label="Search flights"
          placeholder="Search callsign, type, airport or squawk"
          autoComplete="off"
          spellCheck={false}
          value={search}
          onChange={(event) => onSearch(event.target.value)}
        />
        {!search && <kbd className="wide-only">/</kbd>}
      </form>
      <div role="tablist" aria-label="Lists" onKeyDown={onTabKey}>
        {TABS.map((name) => (
          <button
            key={name}
            role="tab"
            aria-selected={name === tab}
            tabIndex={name === tab ? 0 : -1}
            onClick={() => open(name)}
          >
            {name}{" "}
            {!!counts[name] && (
              <span className={`badge mono ${name === "Alerts" ? "warn" : "muted"}`}>{counts[name]}</span>
            )}
          </button>
        ))}
      </div>
      <div className="scroll" role="tabpanel" aria-label={tab} key={tab}>
        {!list ? (
          <Empty title="No picture yet" />
        ) : (
          {
            Alerts: <AlertList today={date(picture.now_ms ?? 0)} selected={selected} onPick={onAlert} />,
            Arrivals: <Arrivals {...list} />,
            Pairs: <Pairs {...list} />,
            Flights: <Flights {...list} flights={flights} search={search} />,
          }[tab]
        )}
      </div>
    </section>
  );
}
