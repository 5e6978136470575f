/** The address names the screen and the selected flight: `#/simulator?flight=ID`. */
import { useSyncExternalStore } from "react";

function subscribe(notify: () => void) {
  addEventListener("hashchange", notify);
  return () => removeEventListener("hashchange", notify);
}

export function useRoute(): { screen: string; flight: string | null } {
  const [path = "", query] = useSyncExternalStore(subscribe, () => location.hash).split("?");
  return { screen: path.slice(2) || "radar", flight: new URLSearchParams(query).get("flight") };
}

export const linkTo = (screen: string, flight?: string | null) =>
  `#/${screen}${flight == null ? "" : `?${new URLSearchParams({ flight })}`}`;
