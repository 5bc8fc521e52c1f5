// A client's connections, and the attempts that wait for one.
import type { ConnectionOptions } from "node:tls";
import { errorOf, type StatusError, UNAVAILABLE } from "../status.js";
import { Connection, describe, type Target } from "./connection.js";
import { Exchange, type Queue } from "./exchange.js";

/** When a server's limit on streams is reached, further connections are opened, up to this many. */
const MOST_CONNECTIONS = 64;
/** How long a dial goes on after the last attempt that waited for it has ended. It keeps the process alive. */
const UNWANTED_DIAL_MS = 1000;
/** How long a server's failed dials are remembered after it may be dialled again. */
const FORGET_AFTER_MS = 60_000;

export interface PoolOptions {
  secure: ConnectionOptions;
  /** Replaces each address's own. */
  authority: string | undefined;
  backoffMs(earlierFailures: number): number;
}

export class Pool {
  readonly #options: PoolOptions;
  readonly #servers = new Map<string, Server>();

  constructor(options: PoolOptions) {
    this.#options = options;
  }

  /** Starts to find a connection for one attempt. A call that is polled has a server that is down dialled sooner. */
  exchange(target: Target, longestRedialWaitMs = Infinity): Exchange {
    const key = `${target.usesTls} ${target.host} ${target.port} ${target.socketPath ?? ""}`;
    const server = this.#servers.get(key) ?? new Server(target, this.#options, () => this.#servers.delete(key));
    this.#servers.set(key, server);
    const exchange = new Exchange(server, this.#options.authority ?? target.authority);
    server.shortenBackoff(longestRedialWaitMs);
    server.add(exchange);
    return exchange;
  }
}

/** The connections to one server. One dial runs at a time, so a server that is down costs one for all its calls. */
class Server implements Queue {
  readonly #target: Target;
  readonly #options: PoolOptions;
  readonly #forget: () => void;
  readonly #connections = new Set<Connection>();
  readonly #waiting = new Set<Exchange>();
  #dialling: Connection | undefined;
  #down: { error: StatusError; failures: number; since: number; until: number } | undefined;
  /** What the waiting attempts were last told. */
  #stage: "connecting" | "queued" = "connecting";
  #timer: NodeJS.Timeout | undefined;

  constructor(target: Target, options: PoolOptions, forget: () => void) {
    this.#target = target;
    this.#options = options;
    this.#forget = forget;
  }

  /** Lets the next dial come at most this long after the last one failed. */
  shortenBackoff(longestMs: number): void {
    if (this.#down !== undefined) this.#down.until = Math.min(this.#down.until, this.#down.since + longestMs);
  }

  add(exchange: Exchange): void {
    exchange.wait(this.#stage);
    this.#waiting.add(exchange);
    this.#update();
  }

  leave(exchange: Exchange): void {
    this.#waiting.delete(exchange);
    this.#update();
  }

  /** Gives waiting attempts the room that there is, and dials for the rest or fails them. */
  #update(): void {
    for (const connection of this.#connections) {
      if (connection.isSpent) this.#connections.delete(connection);
      for (const exchange of this.#waiting) {
        if (!connection.hasRoom) break;
        this.#waiting.delete(exchange);
        exchange.admit(connection);
      }
    }
    const redialAfterMs = (this.#down?.until ?? 0) - performance.now();
    if (this.#waiting.size > 0 && this.#dialling === undefined) {
      if (redialAfterMs <= 0 && this.#connections.size < MOST_CONNECTIONS) this.#dial();
      else if (this.#down !== undefined && this.#connections.size === 0) this.#failAll(this.#down.error, redialAfterMs);
    }
    const stage = this.#connections.size > 0 ? "queued" : "connecting";
    if (stage !== this.#stage) for (const exchange of this.#waiting) exchange.wait(stage);
    this.#stage = stage;
    this.#setTimer(redialAfterMs);
  }

  #setTimer(redialAfterMs: number): void {
    clearTimeout(this.#timer);
    const after = (delay: number, action: () => void) => (this.#timer = setTimeout(action, delay).unref());
    if (this.#waiting.size > 0) {
      if (redialAfterMs > 0) after(redialAfterMs + 1, () => this.#update());
    } else if (this.#dialling !== undefined) {
      after(UNWANTED_DIAL_MS, () => this.#abandonDial());
    } else if (this.#connections.size === 0) {
      after(Math.max(redialAfterMs, 0) + FORGET_AFTER_MS, this.#forget);
    }
  }

  #dial(): void {
    let connection: Connection;
    try {
      connection = new Connection(this.#target, this.#options.secure, () => this.#update());
    } catch (thrown) {
      this.#dialFailed(errorOf(UNAVAILABLE, `cannot connect to ${this.#target.authority}: ${describe(thrown)}`, ""));
      return;
    }
    this.#dialling = connection;
    void connection.dialled.then((error) => {
      if (this.#dialling !== connection) return;
      this.#dialling = undefined;
      if (error !== undefined) return this.#dialFailed(error);
      this.#down = undefined;
      this.#connections.add(connection);
      this.#update();
    });
  }

  #dialFailed(error: StatusError): void {
    const failures = this.#down?.failures ?? 0;
    const since = performance.now();
    this.#down = { error, failures: failures + 1, since, until: since + this.#options.backoffMs(failures) };
    this.#update();
  }

  #abandonDial(): void {
    this.#dialling?.abort("no call waits for it");
    this.#dialling = undefined;
    this.#update();
  }

  #failAll({ code, message, hint, problem }: StatusError, redialAfterMs: number): void {
    for (const exchange of this.#waiting)
      exchange.fail({ progress: "notConnected", code, message, hint, problem, redialAfterMs });
    this.#waiting.clear();
  }
}
