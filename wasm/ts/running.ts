import type { Connections, Run } from "./binding.js";
import { undecodable } from "./codec.js";
import { Feed, type FeedPlan } from "./feed.js";
import { Inbox, type RawEvent } from "./inbox.js";
import type { Failure, Outcome, Running, Stop } from "./outcome.js";
import { onAbort } from "./signals.js";
import type { StatusError } from "./status.js";

/** A batch whose shape and options are known to be sound. */
export interface Plan extends FeedPlan {
  connections: Connections;
}

/** Drives one batch in the binding, decodes what it yields, and frees it however the reading ends. */
export class RunningBatch<Item> implements Running<Item> {
  stopped: Stop | undefined;
  /** Whether every call of the input was read. It is set when the batch ends. */
  isWhole = false;

  readonly #plan: Plan;
  readonly #inbox: Inbox;
  readonly #items = this.#drive();
  /** Streams that were cut for a message that did not decode, by index. */
  readonly #undecodable = new Map<number, StatusError>();
  #left = false;

  constructor(plan: Plan) {
    this.#plan = plan;
    this.#inbox = new Inbox(plan.settings.keepMetadata === true);
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  next(): Promise<IteratorResult<Item>> {
    return this.#items.next();
  }

  return(): Promise<IteratorResult<Item>> {
    // A generator would hold its `return` back behind a `next` that is waiting.
    this.#left = true;
    this.#inbox.wake();
    return this.#items.return();
  }

  async *#drive(): AsyncGenerator<Item, void> {
    const { connections, settings, codec } = this.#plan;
    const inbox = this.#inbox;
    const feed = new Feed(this.#plan, () => inbox.wake());
    const run = connections.start(settings, feed, inbox);
    const stopListening = onAbort(settings.signals, () => {
      run.cancel();
      codec.cancel?.();
    });
    try {
      for (let more = true; more && !this.#left; ) {
        more = run.poll();
        this.stopped ??= run.stopped() as Stop | undefined;
        // Calls that were read before the input threw still finish, but a stream may never.
        if (feed.broken !== undefined && settings.streams) run.cancel();
        const events = inbox.take();
        if (more && events.length === 0) await inbox.woken();
        for (const event of events) {
          const item = await this.#decode(event, feed, run);
          if (item !== undefined) yield item as Item;
        }
      }
      this.isWhole = this.#plan.input.length !== undefined || feed.isExhausted;
      if (feed.broken !== undefined && !this.#left) throw feed.broken.thrown;
    } finally {
      stopListening();
      run.free();
      codec.free?.();
      await feed.close();
    }
  }

  /** The event as the caller sees it, or nothing for a message of a stream that was cut. */
  async #decode(event: RawEvent, feed: Feed, run: Run): Promise<object | undefined> {
    const reader = feed.readers.get(event.index);
    const cutBy = this.#undecodable.get(event.index);
    if (!("seq" in event)) {
      feed.readers.delete(event.index);
      this.#undecodable.delete(event.index);
      if (cutBy !== undefined) return failed(event, cutBy);
      if (!event.ok) {
        if (event.details !== undefined) await reader?.decodeDetails?.(event.details);
        return event;
      }
      if (this.#plan.settings.streams) {
        const { response: _, ...end } = event;
        return end;
      }
    } else if (cutBy !== undefined) {
      return undefined;
    }
    try {
      return { ...event, response: await reader?.decode(event.response) };
    } catch (thrown) {
      const error = undecodable(thrown);
      if ("seq" in event) {
        this.#undecodable.set(event.index, error);
        run.cut(event.index);
        return undefined;
      }
      return failed(event, error);
    }
  }
}

function failed(outcome: Outcome, { code, status, message }: StatusError): Failure {
  const { response: _, ...ending } = outcome as Outcome & { response?: unknown };
  return { ...ending, ok: false, code, status, message, sent: true };
}
