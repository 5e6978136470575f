/** Coastlines and borders, as packed by scripts/world.js. */
import { type View, worldX, worldY } from "./view";
import url from "./world.bin?url";

const STEPS_PER_DEGREE = 500;
const RUN = 32;

interface Box {
  left: number;
  top: number;
  right: number;
  bottom: number;
}

/** A line in world coordinates, with a box round it and round each run of its points. */
interface Line {
  x: Float32Array;
  y: Float32Array;
  box: Box;
  runs: Box[];
}

export interface World {
  land: Line[];
  borders: Line[];
}

function boxOf(x: Float32Array, y: Float32Array, from: number, to: number): Box {
  const box = { left: Infinity, top: Infinity, right: -Infinity, bottom: -Infinity };
  for (let i = from; i <= to && i < x.length; i++) {
    box.left = Math.min(box.left, x[i]!);
    box.right = Math.max(box.right, x[i]!);
    box.top = Math.min(box.top, y[i]!);
    box.bottom = Math.max(box.bottom, y[i]!);
  }
  return box;
}

function unpack(bytes: Uint8Array): World {
  let at = 0;
  function read(): number {
    let value = 0;
    for (let shift = 0, byte = 128; byte > 127; shift += 7) value |= ((byte = bytes[at++]!) & 127) << shift;
    return (value >>> 1) ^ -(value & 1);
  }
  function readLine(): Line {
    const count = read();
    const [x, y] = [new Float32Array(count), new Float32Array(count)];
    for (let i = 0, east = 0, north = 0; i < count; i++) {
      x[i] = worldX((east += read()) / STEPS_PER_DEGREE);
      y[i] = worldY((north += read()) / STEPS_PER_DEGREE);
    }
    const runs = Array.from({ length: Math.ceil(count / RUN) }, (_, i) =>
      boxOf(x, y, i * RUN, (i + 1) * RUN),
    );
    return { x, y, box: boxOf(x, y, 0, count), runs };
  }
  const readLines = () => Array.from({ length: read() }, readLine);
  return { land: readLines(), borders: readLines() };
}

let loading: Promise<World> | undefined;

export function loadWorld(): Promise<World> {
  loading ??= fetch(url)
    .then(async (response) => {
      if (!response.ok) throw new Error(`The coastlines did not load: HTTP ${response.status}`);
      return unpack(new Uint8Array(await response.arrayBuffer()));
    })
    .catch((error: unknown) => {
      loading = undefined;
      throw error;
    });
  return loading;
}

/** Adds the lines to the path. A run that is out of sight becomes one chord, which fills the same in sight. */
export function traceLines(path: CanvasPath, lines: readonly Line[], view: View): void {
  const { scale, width, height } = view;
  const top = view.centreY - height / 2 / scale;
  const bottom = top + height / scale;
  const edge = view.centreX - width / 2 / scale;
  const pixel = 1 / scale;
  for (const { x, y, box, runs } of lines) {
    if (box.top > bottom || box.bottom < top) continue;
    if (box.right - box.left + box.bottom - box.top < 3 * pixel) continue;
    // The world repeats sideways, so a line may be in sight more than once.
    for (let turn = Math.ceil(edge - box.right); box.left + turn < edge + width * pixel; turn++) {
      const left = edge - turn;
      const right = left + width * pixel;
      let [lastX, lastY] = [x[0]!, y[0]!];
      path.moveTo((lastX - left) * scale, (lastY - top) * scale);
      runs.forEach((run, number) => {
        const hidden = run.left > right || run.right < left || run.top > bottom || run.bottom < top;
        const end = Math.min((number + 1) * RUN, x.length - 1);
        for (let i = hidden ? end : number * RUN + 1; i <= end; i++) {
          if (i < x.length - 1 && Math.abs(x[i]! - lastX) + Math.abs(y[i]! - lastY) < 2 * pixel) continue;
          path.lineTo(((lastX = x[i]!) - left) * scale, ((lastY = y[i]!) - top) * scale);
        }
      });
    }
  }
}
