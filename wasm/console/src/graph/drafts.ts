// What is open in the Graph view, and what was open before, as they are kept between visits.
import { membersOf, recall, remember, textOf } from "../storage.js";

const MOST_EARLIER = 30;

/** A flow or a GraphDef, with what was typed for it. */
export interface Draft {
  name: string;
  /** A flow's text. */
  text: string;
  /** Where the bytes of a GraphDef are stored. Empty for a flow. */
  fileKey: string;
  inputs: Map<string, string>;
  /** The inputs that headers have read at any time. Their values are not stored. */
  secrets: Set<string>;
  /** The outputs and targets whose ticks differ from the default. */
  toggled: Set<string>;
  otherFetches: string;
  isExample: boolean;
  /** When something was last typed, in milliseconds since 1970. It is 0 if nothing was. */
  typedAt: number;
}

export function newDraft(name: string, own: Partial<Draft>): Draft {
  return { ...restored({ name }), ...own };
}

export function recallDraft(): Draft | undefined {
  const draft = restored(recall("graph", "tab"));
  return draft.name === "" ? undefined : draft;
}

/** Tells whether it will be there after a reload. */
export function rememberDraft(draft: Draft): boolean {
  return remember("graph", "tab", storable(draft));
}

/** The drafts that were typed in and then replaced, the latest first. All tabs share them. */
export class EarlierDrafts {
  /** The list, once storage has refused it. */
  #unstored: Draft[] | undefined;

  get all(): Draft[] {
    const stored = recall("earlier-graphs", "browser");
    return this.#unstored ?? (Array.isArray(stored) ? stored.map(restored) : []);
  }

  get areStored(): boolean {
    return this.#unstored === undefined;
  }

  /** Keeps the draft that is being closed, if it was typed in, and takes out the one that is being opened. */
  swap(closed: Draft | undefined, opened: Draft): void {
    const contentOf = (draft: Draft) => JSON.stringify({ ...storable(draft), typedAt: 0 });
    const added = closed?.typedAt ? [closed] : [];
    const gone = new Set([...added, ...(opened.typedAt ? [opened] : [])].map(contentOf));
    const drafts = [...added, ...this.all.filter((draft) => !gone.has(contentOf(draft)))].slice(0, MOST_EARLIER);
    this.#unstored = remember("earlier-graphs", "browser", drafts.map(storable)) ? undefined : drafts;
  }
}

function storable({ inputs, secrets, toggled, ...plain }: Draft): object {
  const kept = [...inputs].filter(([name]) => !secrets.has(name));
  return { ...plain, inputs: Object.fromEntries(kept), secrets: [...secrets], toggled: [...toggled] };
}

function restored(stored: unknown): Draft {
  const { name, text, fileKey, inputs, secrets, toggled, otherFetches, isExample, typedAt } = membersOf(stored);
  const setOf = (list: unknown) => new Set(Array.isArray(list) ? list.map(textOf) : []);
  return {
    name: textOf(name),
    text: textOf(text),
    fileKey: textOf(fileKey),
    inputs: new Map(Object.entries(membersOf(inputs)).map(([input, value]) => [input, textOf(value)])),
    secrets: setOf(secrets),
    toggled: setOf(toggled),
    otherFetches: textOf(otherFetches),
    isExample: isExample === true,
    typedAt: typeof typedAt === "number" ? typedAt : 0,
  };
}
