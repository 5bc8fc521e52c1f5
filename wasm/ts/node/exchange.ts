// One attempt's HTTP/2 stream, as the binding drives it. No method throws, and no promise rejects.
import { type ClientHttp2Stream, constants } from "node:http2";
import type { Fields } from "../binding.js";
import { INVALID_ARGUMENT, messageOf, type StatusError, UNAVAILABLE } from "../status.js";
import type { Connection } from "./connection.js";

/** How far a failed attempt got, with a status or the code with which its stream was reset. */
interface Fault extends Partial<Pick<StatusError, "code" | "message" | "hint" | "problem">> {
  progress: "rejected" | "notConnected" | "unprocessed" | "maybeProcessed";
  reset?: number;
  redialAfterMs?: number;
}

/** Where an attempt waits for a connection. */
export interface Queue {
  /** The attempt has ended, and has given up any permit. */
  leave(exchange: Exchange): void;
}

export class Exchange {
  readonly #queue: Queue;
  readonly #authority: string;
  #stage: "connecting" | "queued" | "ready" = "connecting";
  #fault: Fault | undefined;
  #connection: Connection | undefined;
  #stream: ClientHttp2Stream | undefined;
  /** The response's headers, until they are read. */
  #head: Fields | undefined;
  #trailers: Uint8Array | undefined;
  #isAnswered = false;
  /** Whether the server has sent all that it will. */
  #isOver = false;
  #isClosed = false;
  #wakers: (() => void)[] = [];

  constructor(queue: Queue, authority: string) {
    this.#queue = queue;
    this.#authority = authority;
  }

  wait(stage: "connecting" | "queued"): void {
    this.#stage = stage;
    this.#wake();
  }

  admit(connection: Connection): void {
    connection.take();
    this.#connection = connection;
    this.#stage = "ready";
    this.#wake();
  }

  fail(fault: Fault): void {
    this.#fault ??= fault;
    this.#wake();
  }

  state(): Fields {
    return this.#fault ?? { stage: this.#stage };
  }

  changed(): Promise<void> {
    return new Promise((resolve) => this.#wakers.push(resolve));
  }

  /** Opens the stream. Without `wholeBody`, the requests follow by `write` and `end`. */
  send(path: string, pairs: [string, string][], wholeBody: Uint8Array | undefined): void {
    const session = this.#connection?.session;
    if (session === undefined || session.closed || session.destroyed) {
      this.fail({ progress: "unprocessed", code: UNAVAILABLE, message: "the connection closed before the call left" });
      return;
    }
    const values = new Map<string, string[]>();
    for (const [name, value] of pairs) values.set(name, [...(values.get(name) ?? []), value]);
    const headers = { ":method": "POST", ":authority": this.#authority, ":path": path, ...Object.fromEntries(values) };
    try {
      // Node ends a stream as it resets it, unless it waits for trailers. The server would take a part for the whole.
      this.#stream = session.request(headers, { waitForTrailers: wholeBody === undefined });
    } catch (thrown) {
      this.fail({
        progress: "rejected",
        code: INVALID_ARGUMENT,
        message: `cannot send the call: ${messageOf(thrown)}`,
      });
      return;
    }
    this.#listen(this.#stream);
    if (wholeBody !== undefined) this.#stream.end(wholeBody);
  }

  /** Resolves once there is room for another request, and to false if the server takes no more. */
  async write(frame: Uint8Array): Promise<boolean> {
    const stream = this.#stream;
    if (!stream?.writable) return false;
    stream.write(frame);
    while (stream.writable && stream.writableNeedDrain) await this.changed();
    return stream.writable;
  }

  end(): void {
    if (this.#stream?.writable) this.#stream.end();
  }

  /** Gives the response's headers, then its data, and then its trailers, a fault or an empty object. */
  async read(): Promise<Fields> {
    for (; ; await this.changed()) {
      const head = this.#head;
      this.#head = undefined;
      if (head !== undefined) return head;
      const data = this.#isAnswered ? this.#stream?.read() : null;
      if (data) return { data };
      if (this.#trailers !== undefined) return { trailers: this.#trailers };
      if (this.#fault !== undefined || this.#isOver) return this.#fault ?? {};
    }
  }

  /** Resets the stream, unless it has ended, and frees its permit. */
  close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    const stream = this.#stream;
    const isFinished = this.#isOver && stream?.writableFinished;
    const isReset = stream !== undefined && !stream.closed && !isFinished;
    if (isReset) stream.close(constants.NGHTTP2_CANCEL);
    // Node keeps a stream until its data has been read.
    stream?.removeAllListeners("readable").resume();
    this.#connection?.release(isReset && !this.#isOver);
    this.#queue.leave(this);
  }

  #listen(stream: ClientHttp2Stream): void {
    const wake = () => this.#wake();
    // The third argument has each value of a repeated name, which the first joins or drops.
    stream.on("response", (headers, flags: number, raw: string[] = []) => {
      this.#head = { httpStatus: headers[":status"], headers: lines(raw) };
      this.#isAnswered = true;
      this.#isOver ||= (flags & constants.NGHTTP2_FLAG_END_STREAM) !== 0;
      wake();
    });
    stream.on("trailers", (_headers, _flags, raw: string[] = []) => {
      this.#trailers = lines(raw);
      this.#isOver = true;
      wake();
    });
    stream.on("wantTrailers", () => stream.closed || stream.destroyed || stream.sendTrailers({}));
    stream.on("readable", wake).on("drain", wake);
    // The stream's `rstCode` and its connection say what an error was.
    stream.on("error", () => {});
    stream.on("end", () => this.#ended(stream)).on("close", () => this.#ended(stream));
  }

  /** Tells an end without trailers from a reset and a broken connection. */
  #ended(stream: ClientHttp2Stream): void {
    const { breakage, lastStreamId = Infinity } = this.#connection ?? {};
    const { rstCode: reset = 0 } = stream;
    const isRefused = reset === constants.NGHTTP2_REFUSED_STREAM || (stream.id ?? Infinity) > lastStreamId;
    const progress = isRefused && !this.#isAnswered ? "unprocessed" : "maybeProcessed";
    if (!this.#isOver && breakage !== undefined) {
      this.#fault ??= { progress, code: UNAVAILABLE, message: `the connection broke: ${breakage}` };
    } else if (!this.#isOver && (reset !== 0 || !this.#isAnswered)) {
      this.#fault ??= { progress, reset };
    }
    this.#isOver = true;
    this.#wake();
  }

  #wake(): void {
    for (const wake of this.#wakers.splice(0)) wake();
  }
}

/** Names and values in turn, as lines. Node shows each byte of a header as one character. */
function lines(raw: string[]): Uint8Array {
  return Buffer.from(raw.map((text, at) => `${text}${at % 2 === 0 ? ":" : "\n"}`).join(""), "latin1");
}
