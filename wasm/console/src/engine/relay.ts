// What a worker gets from `allcall ui`: the socket that carries its calls, and the command line's schema.
import { RelayLink } from "#glue";
import type { RelaySession } from "../session.js";

const UNREACHABLE = "the page cannot reach `allcall ui`; start that again, and open the address that it prints";

let link: Promise<RelayLink> | undefined;

/** The link that all clients of this worker share. Once it has closed, the next client opens another. */
export function relayLink(): Promise<RelayLink> {
  link ??= new Promise((resolve, reject) => {
    const socket = new WebSocket(new URL("relay", location.href.replace(/^http/, "ws")));
    const opening = new RelayLink(socket);
    socket.binaryType = "arraybuffer";
    socket.onopen = () => resolve(opening);
    socket.onmessage = ({ data }: MessageEvent<ArrayBuffer>) => opening.receive(new Uint8Array(data));
    socket.onclose = () => {
      link = undefined;
      opening.close();
      reject(new Error(UNREACHABLE));
    };
  });
  return link;
}

/** The types of the command line's files together with those that were `loaded` in the page. */
export async function relaySchema(
  { schemaFiles, reflects }: RelaySession,
  loaded: Uint8Array | undefined,
): Promise<{ descriptorSet: Uint8Array | undefined; reflection: boolean }> {
  const asksServers = reflects && (schemaFiles.length > 0 || loaded === undefined);
  if (schemaFiles.length === 0) return { descriptorSet: loaded, reflection: asksServers };
  const response = await fetch("schema.binpb").catch(() => undefined);
  if (!response?.ok) throw new Error(UNREACHABLE);
  // Encoded descriptor sets merge when they are joined.
  const joined = new Blob([await response.blob(), new Uint8Array(loaded ?? [])]);
  return { descriptorSet: new Uint8Array(await joined.arrayBuffer()), reflection: asksServers };
}
