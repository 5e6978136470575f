import { createContext, type ReactNode, use } from "react";
import { api, type Schemas, unwrap } from "../api/client";
import { type Query, useQuery } from "../api/useQuery";
import { useLive, useSource } from "./context";

export type Alert = Schemas["Alert"];

export const MOST_ALERTS = 200;

const Alerts = createContext<Query<Alert[]> | null>(null);

/** Keeps the newest alerts current, for the alert list and the count in the page's title. */
export function AlertsProvider({ children }: { children: ReactNode }) {
  const source = useSource().id;
  const version = useLive(
    ({ picture, lost }) => picture && `${picture.run}/${picture.alerts_version}/${lost}`,
  );
  const load = (signal: AbortSignal) =>
    unwrap(api.GET("/api/alerts", { params: { query: { source, limit: MOST_ALERTS } }, signal }));
  return <Alerts value={useQuery(version ? load : null, [source, version])}>{children}</Alerts>;
}

export const useAlerts = (): Query<Alert[]> => use(Alerts)!;

export const isNew = (alert: Alert): boolean => alert.acknowledged_ms === null;

/** How many alerts are not acknowledged, as text; empty for none. */
export function useNewAlertCount(): string {
  const count = useAlerts().data?.filter(isNew).length;
  return count ? `${count}${count === MOST_ALERTS ? "+" : ""}` : "";
}
