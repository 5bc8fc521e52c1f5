import { messageOf } from "../../remedies.js";
import type { Group } from "../frame.js";
import type { Batch } from "./batch.js";
import { LONGEST_CELL, MOST_GROUPS } from "./limits.js";
import { visitSome } from "./slices.js";

const NAMED_ADDRESSES = 3;

interface Count {
  numbers: Map<number, number>;
  /** The last row that it has counted, and the last that there was when it began. */
  lastId: number;
  goalId: number;
  removals: number;
}

/** Later rows do not matter here, since a fast stream may always be ahead. */
function isWhole({ lastId, goalId }: Count): boolean {
  return lastId >= goalId;
}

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
  #count: Count | undefined;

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
    if (this.#count === undefined || (isWhole(this.#count) && this.#count.removals !== rows.removals)) {
      store.groupBy(this.code, MOST_GROUPS);
      this.#count = { numbers: new Map(), lastId: 0, goalId: rows.all.at(-1)?.id ?? 0, removals: rows.removals };
    }
    const count = this.#count;
    const added = rows.after(count.lastId);
    const isCurrent = visitSome(added, ({ id }) => {
      const number = store.addToGroup(id);
      if (number !== undefined) count.numbers.set(id, number);
      count.lastId = id;
    });
    if (isCurrent) count.goalId = count.lastId;
    // The groups of an earlier count stay on show until the new one is whole.
    if (count.numbers === this.numbers ? added.length > 0 : isWhole(count)) {
      this.groups = store.groups(NAMED_ADDRESSES, LONGEST_CELL);
      this.numbers = count.numbers;
      this.version++;
    }
    return isCurrent && count.removals === rows.removals;
  }
}
