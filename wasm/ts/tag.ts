import type { ReplyCheck } from "./binding.js";
import type { Decoded, Reader } from "./codec.js";
import type { Bytes } from "./outcome.js";
import { INTERNAL, type StatusError, toStatusError } from "./status.js";

/** What travels with a call through the core, and comes back with its messages and its outcome. */
export class Tag implements ReplyCheck {
  /** The caller's name for the call. */
  readonly id: unknown;
  readonly reader: Reader | undefined;

  constructor(id: unknown, reader?: Reader) {
    this.id = id;
    this.reader = reader;
  }

  async check(view: Uint8Array, server: string): Promise<Decoded | StatusError> {
    // The wait keeps the caller's decoder from running inside the binding.
    return this.decode(await view.slice(), server);
  }

  /** The decoded reply, or why there is none. */
  async decode(reply: Bytes, server: string): Promise<Decoded | StatusError> {
    try {
      return (await this.reader?.decode(reply, server)) ?? { value: reply, size: 0 };
    } catch (thrown) {
      return toStatusError(thrown, INTERNAL, "cannot decode the reply");
    }
  }
}
