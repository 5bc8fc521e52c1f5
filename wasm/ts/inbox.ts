import type { EventSink } from "./binding.js";
import type { Detail, Outcome, ReceivedMetadata, StreamMessage } from "./outcome.js";
import { statusOf } from "./status.js";

export type RawEvent = Outcome | StreamMessage;

/** Turns the binding's events into plain objects, and holds them until they are taken. */
export class Inbox implements EventSink {
  readonly #keepMetadata: boolean;
  #events: RawEvent[] = [];
  #details: Detail[] = [];
  #headers: ReceivedMetadata = [];
  #trailers: ReceivedMetadata = [];
  #woken = false;
  #resume: (() => void) | undefined;

  constructor(keepMetadata: boolean) {
    this.#keepMetadata = keepMetadata;
  }

  take(): RawEvent[] {
    return this.#events.splice(0);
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

  message(index: number, address: string, seq: number, response: Uint8Array): void {
    this.#events.push({ index, address, seq, response: response.slice() });
  }

  detail(typeUrl: string, value: Uint8Array): void {
    this.#details.push({ typeUrl, value: value.slice() });
  }

  header(isTrailer: boolean, name: string, value: string): void {
    if (this.#keepMetadata) (isTrailer ? this.#trailers : this.#headers).push([name, value]);
  }

  outcome(...parts: Parameters<EventSink["outcome"]>): void {
    const [index, address, method, code, message, response, sent, attempts, elapsedMs] = parts;
    const ok = code === 0;
    this.#events.push({
      index,
      address,
      method,
      ok,
      code,
      status: statusOf(code),
      message,
      ...(ok ? { response: response.slice() } : { sent }),
      ...(this.#details.length > 0 && { details: this.#details.splice(0) }),
      attempts,
      elapsedMs,
      ...(this.#keepMetadata && { headers: this.#headers.splice(0), trailers: this.#trailers.splice(0) }),
    } as Outcome);
  }
}
