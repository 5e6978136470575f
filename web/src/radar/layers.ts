import { useState } from "react";

export const LAYER_NAMES = {
  blocks: "Data blocks",
  trails: "Trails",
  vectors: "One-minute forecasts",
  pairs: "Close pairs",
  ground: "Aircraft on the ground",
  sectors: "Sectors",
  rings: "Range rings",
};

export type Layer = keyof typeof LAYER_NAMES;

const KEY = "foretrack.hidden-layers";

/** The layers that the user has switched off, kept between visits. */
export function useHiddenLayers(): [ReadonlySet<string>, (layer: Layer) => void] {
  const [hidden, setHidden] = useState(() => new Set(localStorage.getItem(KEY)?.split(" ")));
  function toggle(layer: Layer) {
    const next = new Set(hidden);
    if (!next.delete(layer)) next.add(layer);
    localStorage.setItem(KEY, [...next].join(" "));
    setHidden(next);
  }
  return [hidden, toggle];
}
