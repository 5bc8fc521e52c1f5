import type { Fields, ReplyVetter } from "./binding.js";
import { type Reader, undecodable } from "./codec.js";
import type { Bytes, Detail } from "./outcome.js";

/** Decodes one call's replies as they arrive, so that a quorum or `stopOnError` sees one that fails as a failure. */
export class Vetter implements ReplyVetter, Reader {
  readonly #reader: Reader;
  readonly #isStream: boolean;
  /** What has been decoded and not yet asked for. */
  readonly #decoded: unknown[] = [];

  constructor(reader: Reader, isStream: boolean) {
    this.#reader = reader;
    this.#isStream = isStream;
  }

  async vet(view: Uint8Array): Promise<Fields> {
    // The wait also keeps the caller's decoder from running inside the binding.
    const reply = await view.slice();
    try {
      this.#decoded.push(await this.#reader.decode(reply));
      return {};
    } catch (thrown) {
      return undecodable(thrown);
    }
  }

  decode(reply: Bytes): unknown {
    // Both attempts of a hedged call may have been answered, and only the bytes tell which one won.
    return this.#isStream || this.#decoded.length === 1 ? this.#decoded.shift() : this.#reader.decode(reply);
  }

  async decodeDetails(details: Detail[]): Promise<void> {
    await this.#reader.decodeDetails?.(details);
  }
}
