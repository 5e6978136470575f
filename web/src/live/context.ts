/** What every screen can ask about the source that is being watched. */
import { createContext, use, useSyncExternalStore } from "react";
import type { Schemas } from "../api/client";
import type { Live, Picture, PictureStream } from "./stream";

export type Source = Schemas["SourceInfo"];

export const Watching = createContext<{ source: Source; stream: PictureStream } | null>(null);

/** Pass its `id` as `source` to the live routes. A screen starts afresh when the source changes. */
export const useSource = (): Source => use(Watching)!.source;

export const useStream = (): PictureStream => use(Watching)!.stream;

/** Renders again only when what `select` returns changes, so it must not build an object. */
export function useLive<T>(select: (live: Live) => T): T {
  const stream = useStream();
  return useSyncExternalStore(stream.subscribe, () => select(stream.current()));
}

/** The newest picture, about once a second. */
export const usePicture = (): Picture | null => useLive((live) => live.picture);
