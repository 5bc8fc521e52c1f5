import { wrap } from "comlink";
import type { Engine } from "./worker.js";

/** The form's worker. */
export const engine = wrap<Engine>(new Worker(new URL("./worker.ts", import.meta.url), { type: "module" }));
