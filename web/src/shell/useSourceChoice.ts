import { useState } from "react";
import { api, unwrap } from "../api/client";
import type { Query } from "../api/useQuery";
import type { Source } from "../live/context";
import { linkTo } from "./route";

const KEY = "foretrack.source";

export interface Notice {
  text: string;
  tone: "busy" | "plain" | "failed";
}

export type SourceChoice = ReturnType<typeof useSourceChoice>;

/** Which source this tab watches, and the opening and closing of dropped files. */
export function useSourceChoice(query: Query<Source[]>) {
  const [id, setId] = useState(() => sessionStorage.getItem(KEY));
  const [notice, setNotice] = useState<Notice | null>(null);
  /** A file that has just opened, until the list that it was added to is replaced. */
  const [added, setAdded] = useState<{ source: Source; list?: Source[] }>();
  const listed = query.data ?? [];
  const isNew =
    added &&
    (added.list === query.data || query.loading) &&
    !listed.some((one) => one.id === added.source.id);
  const sources = isNew ? [...listed, added.source] : listed;
  const source = sources.find((one) => one.id === id) ?? sources[0];

  function choose(chosen: string) {
    sessionStorage.setItem(KEY, chosen);
    setId(chosen);
    setNotice(null);
  }

  async function open(file: File) {
    setNotice({ text: `Reading ${file.name}…`, tone: "busy" });
    try {
      const opened = await unwrap(
        api.POST("/api/sources", {
          params: { query: { name: file.name } },
          headers: { "Content-Type": "application/octet-stream" },
          body: file as never,
          bodySerializer: () => file,
        }),
      );
      setAdded({ source: opened, list: query.data });
      query.reload();
      choose(opened.id);
      if (opened.notices.length) setNotice({ text: opened.notices.join(" · "), tone: "plain" });
      location.hash = linkTo("radar");
    } catch (error) {
      setNotice({ text: `Cannot replay ${file.name}. ${(error as Error).message}`, tone: "failed" });
    }
  }

  async function close(closing: Source) {
    choose(listed[0]!.id);
    // The server closes an unwatched file by itself, so a failure here loses nothing.
    await api
      .DELETE("/api/sources/{source_id}", { params: { path: { source_id: closing.id } } })
      .catch(() => {});
    query.reload();
  }

  if (source && id !== null && source.id !== id) {
    choose(source.id);
    setNotice({
      text: `The server has closed the file that was being replayed. This is ${source.name}.`,
      tone: "failed",
    });
  }

  return {
    source,
    sources,
    choose,
    open,
    close,
    notice,
    dismiss: () => setNotice(null),
    refresh: query.reload,
  };
}
