import type { EventSink } from "./binding.js";
import type { Decoded } from "./codec.js";
import { explained } from "./hints.js";
import type { Detail, Outcome, ReceivedMetadata, StreamMessage } from "./outcome.js";
import { statusOf } from "./status.js";
import type { Tag } from "./tag.js";

/** A message or an outcome. Unless it `isDecoded`, its response is still bytes. */
export interface Arrival {
  event: Outcome<unknown> | StreamMessage<unknown>;
  tag: Tag | undefined;
  isDecoded: boolean;
}

/** Turns the binding's events into plain objects, and holds them until they are taken. */
export class Inbox implements EventSink {
  readonly #keepMetadata: boolean;
  #arrivals: Arrival[] = [];
  #tag: Tag | undefined;
  #decoded: Decoded | undefined;
  #details: Detail[] = [];
  #headers: ReceivedMetadata = [];
  #trailers: ReceivedMetadata = [];
  #woken = false;
  #resume: (() => void) | undefined;

  constructor(keepMetadata: boolean) {
    this.#keepMetadata = keepMetadata;
  }

  take(): Arrival[] {
    return this.#arrivals.splice(0);
  }

  /** Resolves once `wake` has been called, also if that was since the last wait. */
  async woken(): Promise<void> {
    if (!this.#woken) {
      await new Promise<void>((resolve) => {
        this.#resume = resolve;
      });
    }
    this.#woken = false;
  }

  wake(): void {
    this.#woken = true;
    this.#resume?.();
  }

  attached(tag: Tag | undefined, decoded: Decoded | undefined): void {
    this.#tag = tag;
    this.#decoded = decoded;
  }

  message(index: number, address: string, seq: number, response: Uint8Array): void {
    this.#add({ index, address, seq, response: this.#response(response) });
  }

  detail(typeUrl: string, value: Uint8Array): void {
    this.#details.push({ typeUrl, value: value.slice() });
  }

  header(isTrailer: boolean, name: string, value: string): void {
    if (this.#keepMetadata) (isTrailer ? this.#trailers : this.#headers).push([name, value]);
  }

  outcome(...parts: Parameters<EventSink["outcome"]>): void {
    const [index, address, method, code, problem, hint, response, sent, attempts, elapsedMs] = parts;
    const ok = code === 0;
    this.#add({
      index,
      address,
      method,
      ok,
      code,
      status: statusOf(code),
      ...explained(problem, hint),
      ...(ok ? { response: this.#response(response) } : { sent }),
      ...(this.#details.length > 0 && { details: this.#details.splice(0) }),
      attempts,
      elapsedMs,
      ...(this.#keepMetadata && { headers: this.#headers.splice(0), trailers: this.#trailers.splice(0) }),
    } as Outcome<unknown>);
  }

  #response(view: Uint8Array): unknown {
    return this.#decoded === undefined ? view.slice() : this.#decoded.value;
  }

  #add(event: Arrival["event"]): void {
    if (this.#tag?.id !== undefined) event.id = this.#tag.id;
    const { warnings } = this.#decoded ?? {};
    this.#arrivals.push({
      event: warnings ? { ...event, warnings } : event,
      tag: this.#tag,
      isDecoded: this.#decoded !== undefined,
    });
    this.attached(undefined, undefined);
  }
}
