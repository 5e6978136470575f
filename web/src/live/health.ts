import { clock, date } from "../ui/format";
import type { Live } from "./stream";

export interface Health {
  word: "Connecting" | "Live" | "Replay" | "Paused" | "Ended" | "Fault" | "Feed dead" | "Server lost";
  tone: "good" | "accent" | "warn" | "bad";
  /** Why the picture cannot be trusted. */
  problem?: string;
}

const moment = (time: number) =>
  `${Date.now() - time > 43_200_000 ? `${date(time)} ` : ""}${clock(time)} UTC`;

export function healthOf({ picture, lost, receivedAt }: Live): Health {
  if (lost) {
    const since = picture ? ` The picture has been frozen since ${moment(receivedAt)}.` : "";
    return { word: "Server lost", tone: "bad", problem: `The server does not answer.${since} Trying again…` };
  }
  if (!picture) return { word: "Connecting", tone: "warn" };
  const { state, name, detail, heard_ms } = picture.feed;
  if (state === "dead") {
    const heard =
      heard_ms === null ? "It has never been heard." : `It was last heard at ${moment(heard_ms)}.`;
    const problem = `${name}: ${detail.replace(/\.$/, "") || "no data"}. ${heard} Traffic is missing from the picture.`;
    return { word: "Feed dead", tone: "bad", problem };
  }
  if (picture.error) return { word: "Fault", tone: "bad", problem: picture.error };
  return (
    {
      connecting: { word: "Connecting", tone: "warn" },
      live: { word: "Live", tone: "good" },
      playing: { word: "Replay", tone: "accent" },
      paused: { word: "Paused", tone: "warn" },
      ended: { word: "Ended", tone: "warn" },
    } as const
  )[state];
}
