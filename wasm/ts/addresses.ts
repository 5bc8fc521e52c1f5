import { checkText } from "./status.js";

/** In a page or a worker, a path such as `/api` is on its own origin. */
export function absolute(address: string): string {
  return address.startsWith("/") && typeof location === "object" ? new URL(address, location.origin).href : address;
}

/** Throws unless the address is a string. */
export function checkedAddress(address: unknown): string {
  checkText("address", address);
  return absolute(address);
}

/** The lists of replicas that have been checked, with what they held then. */
const CHECKED = new WeakMap<readonly unknown[], { held: readonly unknown[]; replicas: readonly string[] }>();

/** A checked copy of a list of replicas. Calls that share a list share its copy, which the binding parses once. */
export function checkedReplicas(given: readonly unknown[]): readonly string[] {
  const known = CHECKED.get(given);
  if (known?.held.length === given.length && known.held.every((one, at) => one === given[at])) return known.replicas;
  const held = [...given];
  const replicas = held.map(checkedAddress);
  CHECKED.set(given, { held, replicas });
  return replicas;
}
