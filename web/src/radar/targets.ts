/** The aircraft as the scope moves them: each glides from where it is drawn to where the newest picture puts it. */
import { type Aircraft, aircraftOf, nameOf } from "../live/aircraft";
import type { Picture } from "../live/stream";
import { destination, KM_PER_NM, shortWay, worldX, worldY } from "../map/view";
import { clamp } from "../ui/clamp";
import { sentence } from "../ui/format";
import { flightLevel, trend } from "./words";

const OFFSET_DEGREES = 1e-4;
const RECKONED_S = { airborne: 180, ground: 5 };
const SILENT_S = 20;

export interface Target {
  aircraft: Aircraft;
  /** The lines of its data block. */
  text: string[];
  /** World coordinates now, and the step by which it came here from where it was drawn. */
  x: number;
  y: number;
  dx: number;
  dy: number;
  /** Flat pairs of world coordinates. */
  trail: number[];
  vector: number[];
  /** Not heard for a while, so its position is reckoned. */
  coasting: boolean;
}

function pathOf({ latitude, longitude }: Aircraft, offsets: number[]): number[] {
  return offsets.map((_, i) =>
    i % 2
      ? worldY(latitude + offsets[i - 1]! * OFFSET_DEGREES)
      : worldX(longitude + offsets[i + 1]! * OFFSET_DEGREES),
  );
}

function reckoned(aircraft: Aircraft, ageS: number) {
  const { track, groundspeed, onground } = aircraft;
  if (track === null || groundspeed === null) return aircraft;
  const seconds = clamp(ageS, 0, onground ? RECKONED_S.ground : RECKONED_S.airborne);
  return destination(aircraft, track, (groundspeed * KM_PER_NM * seconds) / 3600);
}

function textOf(aircraft: Aircraft): string[] {
  const { alert, groundspeed } = aircraft;
  const lines = [
    nameOf(aircraft).slice(0, 12),
    `${flightLevel(aircraft)}${trend(aircraft) || " "}${groundspeed ?? ""}`,
  ];
  return alert ? [sentence(alert).toUpperCase(), ...lines] : lines;
}

export class Targets {
  all = new Map<string, Target>();
  /** How many seconds of the feed's clock the present glide covers. */
  stepS = 0;
  private shown: Picture | null = null;
  private began = 0;
  private lasts = 1000;

  /** Returns whether the clock has jumped, so that nothing glides. */
  take(picture: Picture, time: number): boolean {
    const now = picture.now_ms ?? 0;
    const jumped = picture.run !== this.shown?.run || time - this.began > 5000;
    if (picture.run === this.shown?.run && now === (this.shown.now_ms ?? 0)) return false;
    const left = this.left(time);
    const ages = picture.aircraft.fix_ms.map((fix) => now - fix).sort((a, b) => a - b);
    // Some sources report once a minute, and that is no silence.
    const silentMs = Math.max(SILENT_S * 1000, 4 * (ages[ages.length >> 1] ?? 0));
    const next = new Map<string, Target>();
    for (const [id, aircraft] of aircraftOf(picture)) {
      const { latitude, longitude } = reckoned(aircraft, (now - aircraft.fix_ms) / 1000);
      const [x, y] = [worldX(longitude), worldY(latitude)];
      const old = jumped ? undefined : this.all.get(id);
      next.set(id, {
        aircraft,
        text: textOf(aircraft),
        x,
        y,
        dx: old ? shortWay(x - old.x) + old.dx * left : 0,
        dy: old ? y - old.y + old.dy * left : 0,
        trail: pathOf(aircraft, aircraft.trail),
        vector: pathOf(aircraft, aircraft.vector),
        coasting: now - aircraft.fix_ms > silentMs,
      });
    }
    this.stepS = jumped ? 0 : (now - (this.shown?.now_ms ?? now)) / 1000;
    // A little longer than the wait for a picture, so that aircraft do not halt when one is late.
    this.lasts = 1.15 * clamp(time - this.began, 1000, 3000);
    [this.all, this.shown, this.began] = [next, picture, time];
    return jumped;
  }

  /** The share of the glide that is still to come. */
  left(time: number): number {
    return this.stepS ? clamp(1 - (time - this.began) / this.lasts, 0, 1) : 0;
  }
}
