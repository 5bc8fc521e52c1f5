import { run } from "./batch.js";

addEventListener("message", async ({ data }) => postMessage(await run(data).catch(String)));
