/// <reference types="node" />
// One HTTP/2 connection: dialling it, and knowing whether it takes another stream.
import * as http2 from "node:http2";
import * as net from "node:net";
import * as tls from "node:tls";
import { errorOf, messageOf, type StatusError, UNAVAILABLE } from "../status.js";

const CONNECT_TIMEOUT_MS = 20_000;
const IDLE_TIMEOUT_MS = 60_000;
/** After this long in silence, TCP asks whether the host is still there. */
const KEEPALIVE_MS = 60_000;
/** Servers and proxies close a connection on which many streams are reset, so it is replaced before they would. */
const MOST_RESETS = 150;
/** Even if all of these are then reset too, the connection stays under the 1,000 resets that nghttp2 allows. */
const MOST_STREAMS = 750;
/** Stream ids are odd numbers below 2^31. */
const MOST_STREAMS_IN_ALL = 2 ** 30 - 1;
/** How much a server may send on a stream that is not being read. */
const STREAM_WINDOW = 256 << 10;
const CONNECTION_WINDOW = 16 << 20;

/** A server, as the binding has parsed its address. */
export interface Target {
  host: string;
  port: number;
  authority: string;
  socketPath: string | undefined;
  usesTls: boolean;
}

export class Connection {
  /** Resolves once the server's settings have come, or to why they did not. */
  readonly dialled: Promise<StatusError | undefined>;
  readonly session: http2.ClientHttp2Session;
  /** The last stream that the server may have run, if it has said so. */
  lastStreamId = Infinity;

  readonly #socket: net.Socket;
  #open = 0;
  #started = 0;
  #resets = 0;
  #isGoingAway = false;
  #cause: string | undefined;
  #idleTimer: NodeJS.Timeout | undefined;

  /** `changed` is called when it may take more streams than before, or has closed. */
  constructor(target: Target, secure: tls.ConnectionOptions, changed: () => void) {
    const { host, port, socketPath, usesTls } = target;
    const destination = socketPath === undefined ? { host, port, autoSelectFamily: true } : { path: socketPath };
    const servername = net.isIP(host) ? {} : { servername: host };
    this.#socket = usesTls
      ? tls.connect({ ...servername, ...secure, ...destination, ALPNProtocols: ["h2"] })
      : net.connect(destination);
    this.#socket.setKeepAlive(true, KEEPALIVE_MS);
    this.session = http2.connect(usesTls ? "https://localhost" : "http://localhost", {
      createConnection: () => this.#socket,
      settings: { enablePush: false, initialWindowSize: STREAM_WINDOW, maxHeaderListSize: 1 << 20 },
      // Node's own bounds would fail large requests and many trailers. The batch has its budget.
      maxSessionMemory: 1 << 20,
      maxHeaderListPairs: 1 << 14,
    });
    this.session.on("error", (error) => (this.#cause ??= describe(error)));
    this.session.on("goaway", (code, lastStreamId, text) => this.#goAway(code, lastStreamId, text));
    this.session.on("close", () => clearTimeout(this.#idleTimer));
    this.dialled = this.#dial(target);
    this.session.on("remoteSettings", changed).on("goaway", changed).on("close", changed);
  }

  /** Whether it will never take another stream. */
  get isSpent(): boolean {
    const isWorn = this.#resets >= MOST_RESETS || this.#started >= MOST_STREAMS_IN_ALL;
    return isWorn || this.#isGoingAway || this.session.closed || this.session.destroyed;
  }

  get hasRoom(): boolean {
    return (
      !this.isSpent && this.#open < Math.min(this.session.remoteSettings.maxConcurrentStreams ?? Infinity, MOST_STREAMS)
    );
  }

  /** Why it broke, if it has. */
  get breakage(): string | undefined {
    return this.session.destroyed || this.#socket.destroyed ? (this.#cause ?? "the server closed it") : undefined;
  }

  /** Takes the permit for one stream. */
  take(): void {
    this.#started++;
    if (this.#open++ > 0) return;
    clearTimeout(this.#idleTimer);
    this.session.ref();
  }

  release(wasReset: boolean): void {
    if (wasReset) this.#resets++;
    if (--this.#open === 0) this.#idle();
  }

  abort(cause: string): void {
    this.#cause ??= cause;
    this.session.destroy();
    this.#socket.destroy();
  }

  /** An idle connection does not keep the process alive. */
  #idle(): void {
    if (this.session.destroyed) return;
    this.session.unref();
    this.#idleTimer = setTimeout(() => this.abort("it was idle"), this.isSpent ? 1000 : IDLE_TIMEOUT_MS).unref();
  }

  #goAway(code: number, lastStreamId: number, text: Buffer | undefined): void {
    this.#isGoingAway = true;
    this.lastStreamId = lastStreamId;
    const reason = text?.length ? `: ${JSON.stringify(text.toString("utf8", 0, 200))}` : "";
    if (code !== 0 || reason) this.#cause ??= `the server sent GOAWAY with HTTP/2 error ${code}${reason}`;
  }

  #dial({ authority, socketPath, usesTls }: Target): Promise<StatusError | undefined> {
    const timer = setTimeout(() => this.abort(`no answer in ${CONNECT_TIMEOUT_MS / 1000} s`), CONNECT_TIMEOUT_MS);
    let [isConnected, isNotTls] = [false, false];
    this.#socket.once("connect", () => (isConnected = true));
    this.#socket.once("error", ({ code }: NodeJS.ErrnoException) => (isNotTls = NOT_TLS.includes(code ?? "")));
    return new Promise<StatusError | undefined>((resolve) => {
      this.session.once("remoteSettings", ({ maxConcurrentStreams }) => {
        if (maxConcurrentStreams === 0) return this.abort("the server allows no streams");
        this.session.setLocalWindowSize(CONNECTION_WINDOW);
        this.#idle();
        resolve(undefined);
      });
      this.session.once("close", () => {
        const symptom = isConnected && !usesTls ? "the server did not answer in HTTP/2: " : "";
        const hint = usesTls ? isNotTls && "usePlaintext" : isConnected && "useTls";
        const problem = `cannot connect to ${socketPath ?? authority}: ${symptom}${this.breakage}`;
        resolve(errorOf(UNAVAILABLE, problem, hint || undefined));
      });
    }).finally(() => clearTimeout(timer));
  }
}

/** How a TLS handshake fails with a server that answers in plaintext. */
const NOT_TLS = ["ERR_SSL_WRONG_VERSION_NUMBER", "ERR_SSL_PACKET_LENGTH_TOO_LONG"];

/** OpenSSL's messages are dumps, and an error for several IP addresses has none. */
export function describe(thrown: unknown): string {
  const { reason, library, errors } = Object(thrown);
  if (library !== undefined && typeof reason === "string") return `TLS: ${reason}`;
  return Array.isArray(errors) ? errors.map(describe).join(", ") : messageOf(thrown);
}
