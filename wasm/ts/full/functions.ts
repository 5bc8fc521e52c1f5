// The caller's functions, as the binding calls them: from JSON text to the JSON text of each result.
import { INVALID_ARGUMENT, invalid, messageOf, mustBe, StatusError } from "../status.js";
import type { Stage } from "./binding.js";
import { toJson } from "./json.js";

/** `split` makes the results of what `action` returns. */
export function stage(
  action: (input: never) => unknown,
  split: (result: unknown) => unknown[],
  parse: (json: string) => unknown = JSON.parse,
): Stage {
  return {
    run(json) {
      try {
        return { results: split(settled(action(parse(json) as never))).map(jsonOf) };
      } catch (thrown) {
        return failureOf(thrown);
      }
    },
  };
}

export function atMostOne(result: unknown): unknown[] {
  return result === undefined ? [] : [result];
}

export function items(result: unknown): unknown[] {
  if (result === undefined || result === null) return [];
  if (typeof result === "object" && Symbol.iterator in result) return Array.from(result as Iterable<unknown>, settled);
  throw mustBe("its result", "an array or another iterable", result);
}

/** One request, or the messages of a stream. Bytes and maps are iterable too, but each stands for one value. */
export function requests(result: unknown): unknown[] {
  const isList = typeof result === "object" && Symbol.iterator in Object(result);
  return isList && !(result instanceof Map || ArrayBuffer.isView(result))
    ? items(result)
    : atMostOne(result ?? undefined);
}

/** Throws for a promise, which as JSON would pass for an empty object. */
function settled(result: unknown): unknown {
  if (typeof Object(result).then !== "function") return result;
  // Nobody waits for it, so its rejection would end the process.
  Promise.resolve(result).catch(() => {});
  throw invalid("it gives a promise, but must not be async");
}

function jsonOf(result: unknown): string {
  const json: string | undefined = toJson(result ?? null);
  if (json === undefined) throw mustBe("its result", "a value that JSON can hold", result);
  return json;
}

/** It never throws, since an exception must not pass through the binding. */
function failureOf(thrown: unknown): { code: number; message: string } {
  try {
    const hasStatus = thrown instanceof StatusError && thrown.status !== "OK";
    return { code: hasStatus ? Number(thrown.code) : INVALID_ARGUMENT, message: String(messageOf(thrown)) };
  } catch {
    return { code: INVALID_ARGUMENT, message: "it threw a value that has no text" };
  }
}
