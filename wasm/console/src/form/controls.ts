// The form's plain controls: their values for storage, the options that they stand for, and their checks.
import { element } from "../dom.js";
import type { Fleet, Run } from "../run.js";
import { membersOf } from "../storage.js";

/** The id of each of these controls is the name of its option. */
const NUMBERS = ["repeat", "concurrency", "timeoutMs", "retries", "rate", "hedge", "quorum"];
const READING = ["format", "encoding", "decimalMark", "dateOrder", "utcOffset", "quotes", "allRows"];
const MATCHING = ["ignoreUnknownColumns", "lenient"];
const OTHERS = ["bytes", "formulaGuard"];
/** Headers are not among them. */
const STORED = ["addresses", "layout", "expect", ...NUMBERS, ...READING, ...MATCHING, ...OTHERS];

type Control = HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement;
export type ControlValues = Record<string, string | boolean>;

function control(id: string): Control {
  return element(id, HTMLElement) as Control;
}

function isCheckbox(one: Control): one is HTMLInputElement {
  return one.type === "checkbox";
}

/** The values to store. A password in an address is never sent, and is not kept either. */
export function storedValues(): ControlValues {
  return { ...controlValues(STORED), addresses: withoutPasswords(control("addresses").value) };
}

export function withoutPasswords(addresses: string): string {
  const masked = addresses.replace(/\/\/[^\s,/]\S*?@/g, "//***@");
  return masked.replace(/(^|[\s,])(?!unix(?:-abstract)?:)[^\s,/:]+:[^\s,/]*@/g, "$1***@");
}

function controlValues(ids: string[]): ControlValues {
  return Object.fromEntries(ids.map(control).map((one) => [one.id, isCheckbox(one) ? one.checked : one.value]));
}

/** Passes over any value that its control cannot have. */
export function setControlValues(stored: unknown): void {
  for (const one of STORED.map(control)) {
    const value = membersOf(stored)[one.id];
    if (isCheckbox(one)) {
      if (typeof value === "boolean") one.checked = value;
    } else if (typeof value === "string") {
      if (!(one instanceof HTMLSelectElement) || [...one.options].some((option) => option.value === value))
        one.value = value;
    }
  }
}

/** The options that say how rows become requests. Throws for a malformed one. */
export function readingOptions(hasFile: boolean): Run["options"] {
  if (hasFile && !control("utcOffset").validity.valid) throw faultOf(control("utcOffset"));
  const values = Object.entries(controlValues(hasFile ? [...READING, ...MATCHING, ...OTHERS] : OTHERS));
  const trimmed = values.map(([id, value]) => [id, typeof value === "string" ? value.trim() : value]);
  return Object.fromEntries(trimmed.filter(([, value]) => value !== ""));
}

export function policyOptions(): Run["options"] {
  const given = Object.entries(controlValues(NUMBERS)).filter(([, value]) => value !== "");
  return Object.fromEntries(given.map(([id, value]) => [id, Number(value)]));
}

/** Throws for the first control whose value is not allowed, after bringing it into view. Unused controls do not count. */
export function checkControls(): void {
  const rate = element("rate", HTMLInputElement);
  rate.setCustomValidity(rate.valueAsNumber === 0 ? "it must be above 0" : "");
  const all = element("batch", HTMLFormElement).querySelectorAll<Control>(":is(input, select, textarea):invalid");
  const invalid = [...all].find((one) => one.closest("#typed[hidden], #loaded[hidden], .pager") === null);
  if (invalid === undefined) return;
  for (let part: HTMLElement | null = invalid; part !== null; part = part.parentElement) {
    if (part instanceof HTMLDetailsElement) part.open = true;
    if (part.dataset.words !== undefined) part.hidden = false;
  }
  invalid.focus();
  throw faultOf(invalid);
}

function faultOf(invalid: Control): Error {
  const name = invalid.ariaLabel ?? invalid.labels?.[0]?.firstChild?.textContent?.trim();
  return new Error(`${name}: ${invalid.validity.patternMismatch ? invalid.title : invalid.validationMessage}`);
}

/** A line that starts with `unix:` is one address, since a socket's path may hold any character. */
export function typedAddresses(): string[] {
  const lines = control("addresses").value.split("\n");
  const words = lines.flatMap((line) => (/^\s*unix:[^:]*$/.test(line) ? line.trim() : line.split(/[\s,;"']+/)));
  return words.filter((address) => address !== "");
}

/** Throws for a header that is malformed, or that would not be sent. No error quotes a value. */
export function typedHeaders(isRelayed: boolean): Fleet["metadata"] {
  const lines = control("headers").value.split("\n");
  return lines.flatMap((line, at): Fleet["metadata"] => {
    if (line.trim() === "") return [];
    const colon = line.indexOf(":");
    if (colon < 0) throw new Error(`Headers: line ${at + 1} has no colon; write it as name: value`);
    const [name, value] = [line.slice(0, colon).trim(), line.slice(colon + 1).trim()];
    if (!isRelayed && isDroppedByFetch(name, value))
      throw new Error(`Headers: a browser does not let a page send \`${name}\`; remove it, or use \`allcall ui\``);
    return [[name, value]];
  });
}

/** The browser is asked, since each has its own list. */
function isDroppedByFetch(name: string, value: string): boolean {
  try {
    return !new Request(location.origin, { headers: [[name, value]] }).headers.has(name);
  } catch {
    // The engine refuses a malformed header, and says what is wrong with it.
    return false;
  }
}
