import { fileURLToPath } from "node:url";

export default {
  base: "./",
  resolve: { alias: { "allcall/full": fileURLToPath(new URL("../dist/full.js", import.meta.url)) } },
  optimizeDeps: { include: ["@dagrejs/dagre"] },
};
