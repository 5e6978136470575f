// Packs Natural Earth's 1:10m land and borders into src/map/world.bin, a third of the size of the TopoJSON.
// The file is two lists of lines, in zigzag varints: a count of lines, then for each line a count of points
// and their steps in longitude and latitude. src/map/world.ts reads it.
import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { merge, mesh } from "topojson-client";

const STEPS_PER_DEGREE = 500;
const atlas = createRequire(import.meta.url)("world-atlas/countries-10m.json");
const bytes = [];

function write(number) {
  let rest = (number << 1) ^ (number >> 31);
  for (; rest > 127; rest >>= 7) bytes.push((rest & 127) | 128);
  bytes.push(rest);
}

/** Lets longitude run on past 180°, and closes Antarctica's coast round the pole. */
function unwrapped(line) {
  let last = line[0][0];
  const points = line.map(([x, y]) => [(last = x - 360 * Math.round((x - last) / 360)), y]);
  const first = points[0][0];
  return Math.abs(last - first) > 359 ? [...points, [last, -90], [first, -90]] : points;
}

function writeLines(lines) {
  write(lines.length);
  for (const line of lines.map(unwrapped)) {
    write(line.length);
    let before = [0, 0];
    for (const point of line) {
      const steps = point.map((degrees) => Math.round(degrees * STEPS_PER_DEGREE));
      steps.forEach((step, axis) => write(step - before[axis]));
      before = steps;
    }
  }
}

writeLines(merge(atlas, atlas.objects.countries.geometries).coordinates.flat());
writeLines(mesh(atlas, atlas.objects.countries, (one, other) => one !== other).coordinates);
writeFileSync(new URL("../src/map/world.bin", import.meta.url), Uint8Array.from(bytes));
