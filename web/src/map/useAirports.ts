import { useEffect, useMemo, useState } from "react";
import { api, unwrap } from "../api/client";
import { useQuery } from "../api/useQuery";
import { useSource } from "../live/context";
import { clamp } from "../ui/clamp";
import type { MapAirport } from "./base";
import { shortWay, type View } from "./view";

const SETTLE_MS = 200;
const PIXELS_AN_AIRPORT = 45_000;
/** The widest view, in kilometres across 1,000 pixels, in which each rank of airport is drawn. */
const WIDEST_KM = [Infinity, 3000, 700, 120];

const wrapped = (longitude: number) => 360 * shortWay(longitude / 360);

async function airportsIn(view: View, source: string, signal: AbortSignal): Promise<MapAirport[]> {
  const { south, north, west, east } = view.bounds;
  const across =
    east - west >= 360 ? { west: -180, east: 180 } : { west: wrapped(west), east: wrapped(east) };
  const limit = clamp(Math.round((view.width * view.height) / PIXELS_AN_AIRPORT), 8, 60);
  const query = { south, north, ...across, limit, source };
  const airports = await unwrap(api.GET("/api/airports", { params: { query }, signal }));
  return airports
    .filter(({ rank }) => 1000 / view.pixelsPerKm() <= (WIDEST_KM[rank] ?? 0))
    .map(({ icao, latitude, longitude }) => ({ code: icao, latitude, longitude }));
}

/** The airports worth drawing, fetched once the view has come to rest. */
export function useAirports(view: View | null): readonly MapAirport[] {
  const source = useSource().id;
  const [settled, setSettled] = useState<View | null>(null);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(view), SETTLE_MS);
    return () => clearTimeout(timer);
  }, [view]);
  const { data } = useQuery(settled?.width ? (signal) => airportsIn(settled, source, signal) : null, [
    settled,
  ]);
  return useMemo(() => data ?? [], [data]);
}
