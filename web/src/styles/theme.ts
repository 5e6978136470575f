/** The one list of colours. Canvases read it directly, and style sheets as variables: `mapText` is `--map-text`. */
export const colours = {
  background: "#0a1017",
  panel: "#0f1720",
  raised: "#17222e",
  line: "#22303f",
  lineStrong: "#3d5164",
  text: "#dde7f0",
  muted: "#9db0c2",
  faint: "#8095a9",
  /** The selection, forecasts and predictions. */
  accent: "#5ccfff",
  /** Observed traffic, and all is well. */
  good: "#8fe3b9",
  warn: "#ffc35c",
  bad: "#ff7a7a",
  /** Alternatives and plans. */
  violet: "#c0a6ff",
  pink: "#f79ad3",
  sea: "#03070c",
  land: "#0b131b",
  coast: "#2f4a5e",
  border: "#263747",
  ring: "#1e2f3d",
  sector: "#2c3a5c",
  sectorText: "#6f7ea8",
  mapText: "#6f8aa0",
} as const;

/** Colours for the series of a chart, in order. */
export const seriesColours = [
  colours.accent,
  colours.warn,
  colours.good,
  colours.violet,
  colours.pink,
  colours.muted,
  colours.bad,
] as const;

export const monoFont = (size: number, weight: 400 | 600 = 400) =>
  `${weight} ${size}px "IBM Plex Mono", monospace`;

/** One of `colours`, made see-through. */
export const faded = (colour: string, opacity: number) =>
  colour +
  Math.round(opacity * 255)
    .toString(16)
    .padStart(2, "0");

/** Sets the variables, and waits for the canvas fonts, since a canvas does not draw again when they come. */
export async function applyTheme(): Promise<void> {
  for (const [name, colour] of Object.entries(colours)) {
    document.documentElement.style.setProperty(`--${name.replace(/[A-Z]/g, "-$&").toLowerCase()}`, colour);
  }
  await Promise.allSettled([monoFont(12), monoFont(12, 600)].map((font) => document.fonts.load(font)));
}
