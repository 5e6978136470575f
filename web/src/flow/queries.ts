import { api, type Schemas, unwrap } from "../api/client";
import { rested, useQuery } from "../api/useQuery";
import { useLive, useSource } from "../live/context";
import type { Basis, Load } from "./board";
import type { Change } from "./scenario";

export type Status = Schemas["FlowStatus"];
export type Flight = Schemas["RoutedFlight"];

export interface Window {
  basis: Basis;
  /** Without one, the window follows the clock. */
  start?: string;
  span?: string;
  every?: string;
}

/** A load, with the question that it answers. */
export interface Answer {
  basis: Basis;
  change: Change | null;
  before: Load;
  effect?: Schemas["Comparison"];
}

const STATUS_EVERY_MS = 2000;
const LOAD_EVERY_MS = { forecasts: 5000, predicted: 15_000, plans: 15_000 };

export function useStatus() {
  const query = { source: useSource().id };
  return useQuery(
    (signal) => unwrap(api.GET("/api/flow", { params: { query }, signal })),
    [],
    STATUS_EVERY_MS,
  );
}

export const useVolumes = (path: "/api/sectors" | "/api/flow/areas") =>
  useQuery((signal) => unwrap(api.GET(path, { signal })), [path]).data?.volumes;

export function useLoad(window: Window, change: Change | null, revision: number) {
  const source = useSource().id;
  const run = useLive((live) => live.picture?.run);
  async function load(signal: AbortSignal): Promise<Answer> {
    const asked = { basis: window.basis, change };
    if (!change) {
      const query = { source, ...window };
      return { ...asked, before: await unwrap(api.GET("/api/flow/load", { params: { query }, signal })) };
    }
    const request = { params: { query: { source } }, body: { ...window, change }, signal };
    const effect = await unwrap(api.POST("/api/flow/what-if", request));
    return { ...asked, before: effect.before, effect };
  }
  return useQuery(load, [JSON.stringify([window, change]), revision, run], LOAD_EVERY_MS[window.basis]);
}

/** The flights in focus or, without one, those that the change concerns. They are fetched again with each load. */
export function useFlights(answer: Answer, isAfter: boolean, focus: Schemas["Focus"] | null) {
  const source = useSource().id;
  const { basis, change } = answer;
  function load(signal: AbortSignal) {
    if (focus && !(change && isAfter)) {
      const query = { source, basis, sector: focus.sectors, start: focus.start, end: focus.end };
      return unwrap(api.GET("/api/flow/flights", { params: { query }, signal }));
    }
    const request = { params: { query: { source } }, body: { basis, change: change ?? {}, focus }, signal };
    return unwrap(api.POST("/api/flow/what-if/flights", request));
  }
  return useQuery(rested(load), [answer, isAfter, JSON.stringify(focus)]);
}
