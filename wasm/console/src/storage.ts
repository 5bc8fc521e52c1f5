// What the page keeps between visits. Storage may be full, blocked or corrupt, so nothing here throws.
import * as database from "idb-keyval";

/** Raise it when the meaning of a stored value changes. Values of other versions are passed over. */
const VERSION = 1;
/** A database that another tab blocks never answers. */
const DATABASE_TIMEOUT_MS = 5000;
/** How long a file is kept for another tab, or for one that was closed. */
const UNUSED_FILE_MS = 7 * 24 * 3600 * 1000;

/** `tab` values are each tab's own, and a new tab starts from the latest. All tabs share `browser` values. */
export type Scope = "tab" | "browser";

function areasOf(scope: Scope): (() => Storage)[] {
  return scope === "tab" ? [() => sessionStorage, () => localStorage] : [() => localStorage];
}

/** The stored value, or undefined. The caller checks its shape. */
export function recall(name: string, scope: Scope): unknown {
  for (const area of areasOf(scope)) {
    try {
      const stored = JSON.parse(area().getItem(`allcall.${name}`) ?? "null");
      if (stored?.version === VERSION) return stored.value;
    } catch {
      // The next area may have it.
    }
  }
  return undefined;
}

/** Tells whether the value will be there after a reload. */
export function remember(name: string, scope: Scope, value: unknown): boolean {
  const [key, text] = [`allcall.${name}`, JSON.stringify({ version: VERSION, value })];
  const outcomes = areasOf(scope).map((area) => {
    try {
      // If the new value does not fit, the old one must not come back in its place.
      area().removeItem(key);
      area().setItem(key, text);
      return true;
    } catch {
      return false;
    }
  });
  return outcomes.includes(true);
}

/** A key for the bytes of a file. It starts with the time, by which unused files are dropped. */
export function newFileKey(): string {
  return `${Date.now()}-allcall-${VERSION}-${Math.random().toString(36).slice(2)}`;
}

/** Tells whether the bytes were stored. */
export async function rememberFile(key: string, bytes: Uint8Array): Promise<boolean> {
  return (await inDatabase((store) => database.set(key, bytes, store).then(() => true))) ?? false;
}

export async function recallFile(key: string): Promise<Uint8Array | undefined> {
  const bytes = await inDatabase((store) => database.get<unknown>(key, store));
  return bytes instanceof Uint8Array ? bytes : undefined;
}

export async function forgetFile(key: string): Promise<void> {
  await inDatabase((store) => database.del(key, store));
}

export async function forgetOldFiles(inUse: readonly string[]): Promise<void> {
  const isOld = (key: string) => !inUse.includes(key) && Number.parseInt(key, 10) < Date.now() - UNUSED_FILE_MS;
  await inDatabase(async (store) => database.delMany((await database.keys<string>(store)).filter(isOld), store));
}

let files: database.UseStore | undefined;

async function inDatabase<Result>(work: (store: database.UseStore) => Promise<Result>): Promise<Result | undefined> {
  try {
    files ??= database.createStore("allcall", "files");
    const timeout = new Promise<undefined>((expire) => setTimeout(expire, DATABASE_TIMEOUT_MS));
    return await Promise.race([work(files), timeout]);
  } catch {
    return undefined;
  }
}

/** The members of a stored object, or none if it is something else. */
export function membersOf(stored: unknown): Record<string, unknown> {
  return typeof stored === "object" && stored !== null ? (stored as Record<string, unknown>) : {};
}

/** A stored text, or an empty one if it is something else. */
export function textOf(stored: unknown): string {
  return typeof stored === "string" ? stored : "";
}
