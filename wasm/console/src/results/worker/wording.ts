import { explained, type Hint } from "../../../../ts/hints.js";
import { advised, isUnreachable } from "../../reach.js";
import { REMEDIES } from "../../remedies.js";
import type { Fleet } from "../../run.js";

/** No more servers than this are probed for one batch. */
const MOST_PROBED = 100;

/** Words a batch's messages in the names of the page's controls, with advice where a server is out of reach. */
export class Wording {
  readonly #fleet: Fleet;
  readonly #probes = new Map<string, Promise<unknown>>();
  readonly #advice = new Map<string, string>();

  constructor(fleet: Fleet) {
    this.#fleet = fleet;
  }

  message(problem: string, hint: Hint | ""): string {
    const { message } = explained(problem, hint, REMEDIES);
    return this.#advice.get(message) ?? message;
  }

  /** If this is the message of a call that the browser could not make, begins to find out why. */
  probe(message: string): void {
    if (this.#probes.has(message) || this.#probes.size >= MOST_PROBED || !isUnreachable(message)) return;
    this.#probes.set(
      message,
      advised(message, this.#fleet).then((advice) => this.#advice.set(message, advice)),
    );
  }

  /** Resolves once `message` has all the advice that was asked for. */
  async settled(): Promise<void> {
    await Promise.all(this.#probes.values());
  }

  /** The cause may be another by the next run. */
  forget(): void {
    this.#probes.clear();
    this.#advice.clear();
  }
}
