import { useEffect, useEffectEvent, useRef, useState } from "react";
import { useSource } from "../live/context";
import { Icon } from "../ui/Icon";
import type { SourceChoice } from "./useSourceChoice";

/** Takes a file that is dropped anywhere on the page. */
function DropZone({ onFile }: { onFile: (file: File) => void }) {
  const [isOver, setOver] = useState(false);
  const dropped = useEffectEvent(onFile);
  useEffect(() => {
    const listening = new AbortController();
    const on = (type: "dragover" | "dragleave" | "drop", run: (event: DragEvent) => void) =>
      addEventListener(
        type,
        (event) => {
          if (!event.dataTransfer?.types.includes("Files")) return;
          event.preventDefault();
          run(event);
        },
        { signal: listening.signal },
      );
    on("dragover", () => setOver(true));
    on("dragleave", (event) => setOver(event.relatedTarget !== null));
    on("drop", (event) => {
      setOver(false);
      const file = event.dataTransfer?.files[0];
      if (file) dropped(file);
    });
    return () => listening.abort();
  }, []);
  return isOver && <div className="drop-zone">Drop a track file to replay it</div>;
}

export function Sources({ choice }: { choice: SourceChoice }) {
  const source = useSource();
  const picker = useRef<HTMLInputElement>(null);
  return (
    <div className="sources">
      {choice.sources.length > 1 ? (
        <select aria-label="Source" value={source.id} onChange={(event) => choice.choose(event.target.value)}>
          {choice.sources.map(({ id, name }) => (
            <option key={id} value={id}>
              {name}
            </option>
          ))}
        </select>
      ) : (
        <span className="muted" title={source.name}>
          {source.name}
        </span>
      )}
      {source.kind === "upload" && (
        <button
          aria-label="Close file"
          title="Close this file and go back"
          onClick={() => choice.close(source)}
        >
          <Icon name="close" />
          <span className="wide-only">Close file</span>
        </button>
      )}
      <button
        aria-label="Replay a file"
        title="Replay a track file. You can also drop one on the page."
        onClick={() => picker.current?.click()}
      >
        <Icon name="upload" />
        <span className="wide-only">Replay a file</span>
      </button>
      <input
        ref={picker}
        type="file"
        hidden
        onChange={({ target }) => {
          if (target.files?.[0]) void choice.open(target.files[0]);
          target.value = "";
        }}
      />
      <DropZone onFile={choice.open} />
    </div>
  );
}
