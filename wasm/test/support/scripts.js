// Talking to the scripted server, whose requests are scripts.
import { createClient } from "allcall";

export const method = "test.Script/Run";

export const text = (bytes) => new TextDecoder().decode(bytes);

export async function collect(items) {
  const all = [];
  for await (const item of items) all.push(item);
  return all;
}

/** What the server has seen of the requests that said `track KEY`. */
export async function tally(address, key) {
  const client = await createClient();
  const [reply] = await client.responses({ address, method, request: `count ${key}\nok` });
  const [started, open, mostOpen, chunks] = text(reply).split(" ").map(Number);
  return { started, open, mostOpen, chunks };
}
