import { defineConfig } from "vite";

const server = process.env.FORETRACK_URL ?? "http://127.0.0.1:8000";

export default defineConfig({
  base: "./",
  build: {
    outDir: "../src/foretrack/server/console",
    emptyOutDir: true,
    assetsInlineLimit: 0,
    license: { fileName: "licences.txt" },
  },
  // The server wants Host and Origin to match, so the proxy leaves both as they are.
  server: { proxy: { "^/api/": { target: server, changeOrigin: false } } },
});
