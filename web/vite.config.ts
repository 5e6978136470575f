import { appendFileSync, readFileSync } from "node:fs";
import { defineConfig, type Plugin } from "vite";

const LICENCES = "licences.txt";

/** Vite lists the licences of code alone. */
const assetLicences: Plugin = {
  name: "asset-licences",
  writeBundle({ dir }) {
    for (const name of ["@fontsource/ibm-plex-mono", "@fontsource/ibm-plex-sans", "world-atlas"]) {
      const licence = readFileSync(new URL(`node_modules/${name}/LICENSE`, import.meta.url), "utf8");
      appendFileSync(`${dir}/${LICENCES}`, `\n## ${name}\n\n${licence}`);
    }
    appendFileSync(
      `${dir}/${LICENCES}`,
      "\nThe map is made with Natural Earth, which is in the public domain.\n",
    );
  },
};

const server = process.env.FORETRACK_URL ?? "http://127.0.0.1:8000";

export default defineConfig({
  base: "./",
  plugins: [assetLicences],
  build: {
    outDir: "../src/foretrack/server/console",
    emptyOutDir: true,
    assetsInlineLimit: 0,
    license: { fileName: LICENCES },
  },
  // The server wants Host and Origin to match, so the proxy leaves both as they are.
  server: { proxy: { "^/api/": { target: server, changeOrigin: false } } },
});
