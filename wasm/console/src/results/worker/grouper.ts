import { messageOf } from "../../remedies.js";
import type { Group } from "../frame.js";
import type { Batch } from "./batch.js";
import { LONGEST_CELL, MOST_GROUPS } from "./limits.js";
import { visitSome } from "./slices.js";

const NAMED_ADDRESSES = 3;

/** Groups a batch's rows by a jq expression, in the store, a slice of time at each step. */
export class Grouper {
  readonly code: string;
  groups: Group[] = [];
  /** The number of each row's group among `groups`, by the row's id. */
  numbers = new Map<number, number>();
  problem: string | undefined;
  /** It rises when the groups change. */
  version = 0;

  readonly #batch: Batch;
  /** The count that is under way. A row cannot be taken out of it, so a new one begins after rows are removed. */
  #count: { numbers: Map<number, number>; lastId: number; removals: number; isCurrent: boolean } | undefined;

  constructor(batch: Batch, code: string) {
    this.#batch = batch;
    this.code = code;
  }

  /** Returns whether the groups are now those of all rows. */
  advance(): boolean {
    try {
      return this.problem !== undefined || this.#countSome();
    } catch (thrown) {
      this.problem = messageOf(thrown);
      this.groups = [];
      this.version++;
      return true;
    }
  }

  /** The number that a group has now. It may have had another in an earlier count. */
  numberOf({ number, status, value, message }: Group): number | undefined {
    const alike = this.groups.filter((group) => group.status === status && group.value === value);
    return (alike.find((group) => group.number === number) ?? alike.find((group) => group.message === message))?.number;
  }

  #countSome(): boolean {
    const { rows, store } = this.#batch;
    if (this.#count === undefined || (this.#count.isCurrent && this.#count.removals !== rows.removals)) {
      store.groupBy(this.code, MOST_GROUPS);
      this.#count = { numbers: new Map(), lastId: 0, removals: rows.removals, isCurrent: false };
    }
    const count = this.#count;
    const added = rows.after(count.lastId);
    count.isCurrent = visitSome(added, ({ id }) => {
      const number = store.addToGroup(id);
      if (number !== undefined) count.numbers.set(id, number);
      count.lastId = id;
    });
    // The groups of an earlier count stay on show until the new one has caught up.
    if (count.numbers === this.numbers ? added.length > 0 : count.isCurrent) {
      this.groups = store.groups(NAMED_ADDRESSES, LONGEST_CELL);
      this.numbers = count.numbers;
      this.version++;
    }
    return count.isCurrent && count.removals === rows.removals;
  }
}
