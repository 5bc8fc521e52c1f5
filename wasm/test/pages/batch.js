// An application, as the README has people write it. It runs in Node, a page and a worker.
import { createClient } from "allcall";
import { createClient as createFullClient } from "allcall/full";

export async function run(address) {
  const batch = { address: [address, address], method: "test.Script/Run", request: "message hi\nok" };
  const clients = await Promise.all([createClient({ concurrency: 32 }), createFullClient()]);
  const outcomes = await Promise.all(clients.map((client) => client.gather(batch, { timeoutMs: 60_000 })));
  return outcomes.flat().map((outcome) => (outcome.ok ? new TextDecoder().decode(outcome.response) : outcome.message));
}
