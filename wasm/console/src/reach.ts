// Why the static page cannot reach a server. A browser gives one error for every cause, so further requests to the same
// host and port tell the causes apart. This works in the page and in its workers.
import type { Fleet } from "./run.js";

/** The call that probes make. It changes nothing, and any status in answer shows that the server can be reached. */
export const PROBE_METHOD = "grpc.health.v1.Health/Check";
export const PROBE_TIMEOUT_MS = 3000;
const ADVICE_LIFE_MS = 5000;

/** The message of the `fetch` transport for a request that the browser rejected. */
const REJECTED = /cannot fetch (https?:\/\/\S+) \(.*?\): the server is out of reach.*? or a header/;

const recent = new Map<string, Promise<string>>();

/** Whether this is the message of a call that the browser could not make, or whose answer it withheld. */
export function isUnreachable(message: string): boolean {
  return REJECTED.test(message);
}

/**
 * The message of a failed call, with what to allow or check if the browser could not reach its server.
 *
 * A server can put any text in a message, so only a host and port among the fleet's addresses is probed.
 */
export async function advised(message: string, fleet: Pick<Fleet, "addresses" | "metadata">): Promise<string> {
  const url = REJECTED.exec(message)?.[1];
  if (url === undefined || !fleet.addresses.some((address) => isUrlOf(address, url))) return message;
  const key = [url, ...fleet.metadata.map(([name]) => name)].join(" ");
  let advice = recent.get(key);
  if (advice === undefined) {
    advice = diagnose(url, fleet.metadata);
    recent.set(key, advice);
    void advice.then(() => setTimeout(() => recent.delete(key), ADVICE_LIFE_MS));
  }
  const text = await advice;
  return message.replace(REJECTED, () => text);
}

function isUrlOf(address: string, url: string): boolean {
  const written = address.includes("://") ? address : `${url.split("://")[0]}://${address}`;
  const normal = (text: string) => (URL.canParse(text) ? new URL(text).href.replace(/\/+$/, "") : undefined);
  return normal(url) !== undefined && normal(written) === normal(url);
}

async function diagnose(url: string, metadata: Fleet["metadata"]): Promise<string> {
  const isTls = url.startsWith("https:");
  const relay = `\`allcall ui ${url}\``;
  const otherScheme = isTls ? url.replace("https:", "http:") : url.replace("http:", "https:");
  const names = [...new Set(metadata.map(([name]) => name.toLowerCase()))];
  // CORS rules are about the names of headers, so no probe carries a value that was typed.
  const [takesCall, takesBareCall, answers, answersOtherwise] = await Promise.all([
    takesCalls(url, names),
    names.length > 0 && takesCalls(url, []),
    answersHttp(url),
    answersHttp(otherScheme),
  ]);
  if (takesCall) {
    return `${url} answers now, so the connection broke, or its CORS rules leave out this method; ${relay} gives the exact error`;
  }
  if (takesBareCall) {
    return `the CORS rules of ${url} refuse a header under Headers; allow ${names.join(", ")}, or use ${relay}`;
  }
  if (answersOtherwise && !isTls) return `${url} speaks TLS; write it as ${otherScheme} under Addresses`;
  if (answersOtherwise && !answers) {
    const mend = `write it as ${otherScheme} under Addresses`;
    // A TLS port may answer plain HTTP with an error page.
    if (await takesCalls(otherScheme, [])) return `${url} does not speak TLS; ${mend}`;
    return `either ${url} does not speak TLS (${mend}), or the browser does not trust its certificate; ${relay} tells which`;
  }
  if (answers) {
    const headers = ["content-type", "x-grpc-web", "grpc-timeout", ...names].join(", ");
    // Firefox takes the first bytes of HTTP/2 for an answer in HTTP/0.9.
    const otherCause = navigator.userAgent.includes("Firefox/") ? ", or speaks only plain gRPC" : "";
    return (
      `${url} answers, but has no CORS rule for this page${otherCause}; allow the origin ${location.origin} and the headers ` +
      `${headers}, and expose grpc-status and grpc-message. Or use ${relay}, which needs neither CORS nor gRPC-Web`
    );
  }
  if (!isTls && location.protocol === "https:" && !/^(localhost|127\.|\[::1\])/.test(new URL(url).hostname)) {
    return `a page on https:// may not call ${url}; give an https:// address, or use ${relay}`;
  }
  const certificate = isTls ? ", the browser does not trust its certificate" : "";
  return (
    `nothing at ${url} answers a browser: the port is closed${certificate}, or it speaks only plain gRPC. ` +
    `Check that the server is up. ${relay} reaches plain gRPC, and gives the exact error`
  );
}

function takesCalls(url: string, names: string[]): Promise<boolean> {
  const own = { "content-type": "application/grpc-web+proto", "x-grpc-web": "1", "grpc-timeout": "3S" };
  const headers = { ...Object.fromEntries(names.map((name) => [name, ""])), ...own };
  return resolves(`${url}/${PROBE_METHOD}`, { method: "POST", headers, body: new Uint8Array(5), redirect: "manual" });
}

/** Without CORS the answer is hidden, but that there is one is not. */
function answersHttp(url: string): Promise<boolean> {
  return resolves(`${url}/${PROBE_METHOD}`, { method: "HEAD", mode: "no-cors" });
}

function resolves(url: string, init: RequestInit): Promise<boolean> {
  const signal = AbortSignal.timeout(PROBE_TIMEOUT_MS);
  return fetch(url, { ...init, signal, cache: "no-store", credentials: "omit" }).then(
    () => true,
    () => false,
  );
}
