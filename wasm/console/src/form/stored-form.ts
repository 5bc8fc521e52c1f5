// The form as it is stored between visits. It never holds a header.
import type { Session } from "../session.js";
import { membersOf, recall, remember, textOf } from "../storage.js";
import { type FileLabel, labelsIn } from "./loaded-file.js";

export interface StoredForm {
  controls: Record<string, unknown>;
  method: string;
  drafts: Map<string, string>;
  schemaFiles: FileLabel[];
  /** At most one. */
  rowsFiles: FileLabel[];
  isWide: boolean;
}

/** Each start of `allcall ui` has a path of its own. Only a digest is stored, since the path holds its token. */
function digestOf({ addresses }: Session): number {
  const text = [location.pathname, ...addresses].join(" ");
  return [...text].reduce((digest, letter) => (Math.imul(digest, 31) + letter.charCodeAt(0)) | 0, 0);
}

/** The stored form, or an empty one. A new command line or demo fleet brings its own addresses. */
export function recallForm(session: Session): StoredForm {
  const stored = membersOf(recall("form", "tab"));
  const controls = { ...membersOf(stored.controls) };
  if (typeof controls.addresses !== "string" || (stored.session !== digestOf(session) && session.addresses.length > 0))
    controls.addresses = session.addresses.join("\n");
  const drafts = Object.entries(membersOf(stored.drafts));
  return {
    controls,
    method: textOf(stored.method),
    drafts: new Map(drafts.filter((draft): draft is [string, string] => typeof draft[1] === "string")),
    schemaFiles: labelsIn(stored.schemaFiles),
    rowsFiles: labelsIn(stored.rowsFiles),
    isWide: stored.isWide === true,
  };
}

/** Tells whether all of it was stored. If the drafts do not fit, the rest is stored without them. */
export function rememberForm(session: Session, form: StoredForm): boolean {
  const stored = { ...form, drafts: Object.fromEntries(form.drafts), session: digestOf(session) };
  if (remember("form", "tab", stored)) return true;
  remember("form", "tab", { ...stored, drafts: {} });
  return false;
}
