// What the form says of the command line of `allcall ui`.
import { create, element, setText } from "../dom.js";
import { count, counted } from "../format.js";
import type { Session } from "../session.js";
import { engine } from "./engine.js";

const MOST_NAMED = 3;
const MOST_LISTED = 1000;

/** Lists the addresses that the relay calls, and names the typed ones that are not among them. */
export async function showAllowed({ relay }: Session, typed: string[]): Promise<void> {
  if (relay === undefined) return;
  const list = element("allowed-list", HTMLElement);
  if (!list.hasChildNodes()) {
    element("allowed", HTMLElement).hidden = false;
    setText("allowed-count", `This page may call ${counted(relay.allowed.length, "address", "addresses")}`);
    list.append(...relay.allowed.slice(0, MOST_LISTED).map((address) => create("li", {}, address)));
  }
  const others = await engine.addressesOutside(relay.allowed, typed);
  const rest = others.length > MOST_NAMED ? ` and ${count(others.length - MOST_NAMED)} more` : "";
  const advice = others.some((address) => /\[\d+(-\d+)?(\]|$)/.test(address))
    ? "The page takes no ranges; write each address."
    : "Start `allcall ui` with --allow to add an address.";
  const warning = `Not allowed: ${others.slice(0, MOST_NAMED).join(", ")}${rest}. ${advice}`;
  setText("not-allowed", others.length > 0 ? warning : "");
}

/** An empty control shows the value that holds. */
export function showInheritedPolicies({ relay }: Session): void {
  for (const id of ["timeoutMs", "retries"] as const) {
    const value = relay?.policies[id];
    if (value !== undefined) element(id, HTMLInputElement).placeholder = String(value);
  }
}
