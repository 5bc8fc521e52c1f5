// Compiles only if the published types need neither the DOM library nor Node's.
import { createClient } from "allcall";
import { createClient as createFullClient } from "allcall/full";

const client = await createClient({ protocol: "grpc", tls: { ca: "PEM" }, wasm: new Uint8Array() });
export const joined: Uint8Array[] = await client.responses([{ address: "a", method: "a.B/C", requests: ["x"] }]);

const job = await (await createFullClient()).job({ calls: "{}" }, { csv: true });
export const lines: string[] = [job.csvHeader];
for await (const row of job) lines.push("seq" in row ? row.jsonl : row.status);
