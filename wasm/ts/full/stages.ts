// The stages of a job: how its rows become requests, and how its replies are checked, paged and reshaped.
import { COUNT, FLAG, type Rule, type Rules } from "../options.js";
import { invalid } from "../status.js";
import type { Stage } from "./binding.js";
import { atMostOne, items, requests, stage } from "./functions.js";
import { exactlyParsed, type Message } from "./json.js";
import { TEXT_OR_TEXTS } from "./options.js";

/** How the rows of a job become requests. `Input` is a row, or with batches an array of them. */
export interface RequestStages<Input = Message> {
  /**
   * Makes the request from a row, which then need not fit the schema. A table's row is an object of its cells as text.
   * For a method that streams its requests, it gives an iterable of messages. It must not be async, and may be called
   * more than once for a row. If it throws, that row fails alone, unsent.
   */
  map?: ((input: Input) => object) | undefined;
  /** Most rows in one call. `map` gets them as an array, and each still has one result row. Defaults to no batches. */
  batch?: number | undefined;
  /** As `batch`, with as many rows as keep a request under this size. With `batch` it defaults to just under 4 MiB. */
  batchBytes?: number | undefined;
  /** Whether a refused batch is halved until its bad rows stand alone, which sends good rows again. Defaults to false. */
  bisect?: boolean | undefined;
  /** Columns that come back as each result row's `input`. They need not be fields. */
  keep?: string | readonly string[] | undefined;
}

/**
 * What a job does with each reply, in this order, before its call counts as a success. The functions must not be
 * async. If one throws, the call of that reply fails alone, as INVALID_ARGUMENT or with a `StatusError`'s own status.
 */
export interface ReplyStages<Reply = Message, Item = Reply> {
  /** A reply for which it does not return `true` fails its call as FAILED_PRECONDITION, and is kept as `response`. */
  expect?: ((reply: Reply) => boolean) | undefined;
  /** Whether `next_page_token` is followed. Each page is a row like a stream's message. Defaults to false. */
  paginate?: boolean | undefined;
  /** In place of `paginate`: the fields to change in the request for the next page, or nothing or `false` to end. */
  next?: ((reply: Reply) => object | false | null | undefined) | undefined;
  /** Each item that it gives is a row like a stream's message, or with batches the response of one input row. */
  each?: ((reply: Reply) => Iterable<Item> | null | undefined) | undefined;
  /** Its result replaces `response`, for a reply or an item of `each`. With `undefined`, a message gets no row. */
  select?: ((response: Item) => unknown) | undefined;
  /** Ends a call well after this many rows of messages, pages or items. Defaults to no limit. */
  maxMessages?: number | undefined;
}

const FUNCTION: Rule = [
  "a function that is not async",
  (value: unknown) => typeof value === "function" && !Object.prototype.toString.call(value).includes("Async"),
];

export const STAGES: Rules<RequestStages & ReplyStages> = {
  map: FUNCTION,
  batch: COUNT,
  batchBytes: COUNT,
  bisect: FLAG,
  keep: TEXT_OR_TEXTS,
  expect: FUNCTION,
  paginate: FLAG,
  next: FUNCTION,
  each: FUNCTION,
  select: FUNCTION,
  maxMessages: COUNT,
};

/** The functions among checked options, by name, as the binding calls them. */
export function stagesOf(options: RequestStages<never> & ReplyStages<never, never>): Record<string, Stage> {
  const { map, expect, paginate, next, each, select } = options;
  if (paginate && next) throw invalid("`paginate` and `next` cannot be used together");
  return {
    ...(map && { map: stage(map, requests, exactlyParsed) }),
    ...(expect && { expect: stage(expect, atMostOne) }),
    ...(next && { next: stage(next, atMostOne) }),
    ...(each && { each: stage(each, items) }),
    ...(select && { select: stage(select, atMostOne) }),
  };
}
