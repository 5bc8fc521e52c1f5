import type { Connections } from "./binding.js";
import { Feed, type FeedPlan } from "./feed.js";
import { type Arrival, Inbox } from "./inbox.js";
import type { Bytes, Running, Stop } from "./outcome.js";
import { stopBy } from "./signals.js";
import { StatusError } from "./status.js";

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
    const stopListening = stopBy(settings, {
      cancel() {
        run.cancel();
        codec.cancel?.();
      },
      drain: () => run.drain?.(),
    });
    try {
      for (let more = true; more && !this.#left; ) {
        more = run.poll();
        this.stopped ??= run.stopped() as Stop | undefined;
        // Calls that were read before the input threw still finish, but a stream may never.
        if (feed.broken !== undefined && settings.streams) run.cancel();
        const arrivals = inbox.take();
        if (more && arrivals.length === 0) await inbox.woken();
        for (const arrival of arrivals) yield (await this.#decode(arrival)) as Item;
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

  /** The event as the caller sees it. */
  async #decode({ event, tag, isDecoded }: Arrival): Promise<object> {
    if ("seq" in event) return event;
    if (!event.ok) {
      if (event.details !== undefined) await tag?.reader?.decodeDetails?.(event.details);
      return event;
    }
    const { response, ...ending } = event;
    if (this.#plan.settings.streams) return ending;
    if (isDecoded || tag === undefined) return event;
    const decoded = await tag.decode(response as Bytes, event.address);
    if (!(decoded instanceof StatusError))
      return { ...event, response: decoded.value, ...(decoded.warnings && { warnings: decoded.warnings }) };
    const { code, status, message, hint, problem } = decoded;
    return { ...ending, ok: false, code, status, message, ...(hint && { hint, problem }), sent: true };
  }
}
