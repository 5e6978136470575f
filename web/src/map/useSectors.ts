import { useMemo } from "react";
import { api, type Schemas, unwrap } from "../api/client";
import { useQuery } from "../api/useQuery";
import { level } from "../ui/format";
import type { MapSector } from "./base";

function mapSector({ name, lower_ft, upper_ft, polygons }: Schemas["SectorVolume"]): MapSector {
  const detail = `${lower_ft ? level(lower_ft) : "GND"}–${upper_ft === null ? "UNL" : level(upper_ft)}`;
  return { name, detail, rings: polygons.flat() };
}

/** The server's sectors, ready for the map. */
export function useSectors(): { sectors: readonly MapSector[]; illustrative: boolean } {
  const { data } = useQuery((signal) => unwrap(api.GET("/api/sectors", { signal })), []);
  return useMemo(
    () => ({ sectors: data?.volumes.map(mapSector) ?? [], illustrative: data?.illustrative ?? false }),
    [data],
  );
}
