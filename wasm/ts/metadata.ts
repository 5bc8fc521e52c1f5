import { base64 } from "./base64.js";
import type { Settings } from "./binding.js";
import { isBytes } from "./codec.js";
import { mustBe, toStatusError, UNAUTHENTICATED } from "./status.js";

/** A header's value: text, bytes under a name that ends in `-bin`, or a list to repeat the name. */
export type MetadataValue = string | Uint8Array | readonly (string | Uint8Array)[] | undefined;

/** Headers to send: an object, a `Headers`, a `Map` or a list of pairs. */
export type Metadata = Readonly<Record<string, MetadataValue>> | Iterable<readonly [string, MetadataValue]>;

/** Gives headers before each attempt, so that a token can expire during a batch. */
export type MetadataSource = () => Metadata | Promise<Metadata>;

/**
 * The names and values in turn, as the binding takes them. Each layer replaces the names that it
 * shares with those before it.
 */
export function flattenMetadata(layers: readonly Metadata[]): string[] {
  let entries: [string, string][] = [];
  for (const layer of layers) {
    const added = entriesOf(layer);
    const replaced = new Set(added.map(([name]) => name));
    entries = [...entries.filter(([name]) => !replaced.has(name)), ...added];
  }
  return entries.flat();
}

type MetadataSettings = Pick<Settings, "metadata" | "metadataSource">;

/** The layers as the binding reads them: the fixed ones at once, and all of them again if any is a function. */
export function metadataSettings(layers: readonly (Metadata | MetadataSource)[]): MetadataSettings {
  async function fresh() {
    try {
      const current = layers.map((layer) => (typeof layer === "function" ? layer() : layer));
      return { metadata: flattenMetadata(await Promise.all(current)) };
    } catch (thrown) {
      return toStatusError(thrown, UNAUTHENTICATED, "cannot get the headers");
    }
  }
  const fixed = layers.filter((layer) => typeof layer !== "function");
  return { metadata: flattenMetadata(fixed), metadataSource: fixed.length < layers.length ? { fresh } : undefined };
}

function entriesOf(metadata: Metadata): [string, string][] {
  if (typeof metadata !== "object" || metadata === null || metadata instanceof Promise) {
    throw mustBe("`metadata`", "an object of headers", metadata);
  }
  const pairs = Symbol.iterator in metadata ? [...metadata] : Object.entries(metadata);
  return pairs.flatMap((pair) => {
    if (!Array.isArray(pair) || typeof pair[0] !== "string") throw mustBe("a header", "a name and a value", pair);
    const name = pair[0].toLowerCase();
    return [pair[1] ?? []].flat().map((value): [string, string] => [name, textOf(name, value)]);
  });
}

function textOf(name: string, value: unknown): string {
  if (typeof value === "string") return value;
  if (isBytes(value) && name.endsWith("-bin")) return base64(value);
  throw mustBe(`header \`${name}\``, "a string (or bytes, if the name ends in -bin)", value);
}
