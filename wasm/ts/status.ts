import { explained, type Hint } from "./hints.js";

/** gRPC's status names, each at the position of its code. */
export const STATUSES = [
  "OK",
  "CANCELLED",
  "UNKNOWN",
  "INVALID_ARGUMENT",
  "DEADLINE_EXCEEDED",
  "NOT_FOUND",
  "ALREADY_EXISTS",
  "PERMISSION_DENIED",
  "RESOURCE_EXHAUSTED",
  "FAILED_PRECONDITION",
  "ABORTED",
  "OUT_OF_RANGE",
  "UNIMPLEMENTED",
  "INTERNAL",
  "UNAVAILABLE",
  "DATA_LOSS",
  "UNAUTHENTICATED",
] as const;

/** The name of a gRPC status, such as `NOT_FOUND`. */
export type Status = (typeof STATUSES)[number];

export const CANCELLED = 1;
export const INVALID_ARGUMENT = 3;
export const DEADLINE_EXCEEDED = 4;
export const INTERNAL = 13;
export const UNAVAILABLE = 14;
export const UNAUTHENTICATED = 16;

export function statusOf(code: number): Status {
  return STATUSES[code] ?? "UNKNOWN";
}

export function codeOf(status: Status | number): number {
  const code = STATUSES.findIndex((name, number) => number === status || name === String(status).toUpperCase());
  if (code >= 0) return code;
  throw invalid(`\`${status}\` is not a gRPC status; give a name such as UNAVAILABLE, or a number from 0 to 16`);
}

/** What the package throws: for a batch that cannot start, and for a failed call of `responses`. */
export class StatusError extends Error {
  override readonly name = "StatusError";
  /** The gRPC status code. */
  readonly code: number;
  /** The code's name. */
  readonly status: Status;
  /** The likely remedy, if one is known. The message then ends in it. */
  declare readonly hint?: Hint;
  /** With a `hint`, the message without the remedy. */
  declare readonly problem?: string;

  constructor(code: number, message: string, options?: { cause?: unknown }) {
    super(message, options);
    this.code = code;
    this.status = statusOf(code);
  }
}

/** An error whose message ends in the remedy for its hint, if it has one. */
export function errorOf(
  code: number,
  problem: string,
  hint: Hint | "" | undefined,
  options?: { cause: unknown },
): StatusError {
  const { message, ...hinted } = explained(problem, hint);
  return Object.assign(new StatusError(code, message, options), hinted);
}

export function invalid(message: string): StatusError {
  return new StatusError(INVALID_ARGUMENT, message);
}

/** An error that says what `name` must be, and what it is. */
export function mustBe(name: string, rule: string, value: unknown): StatusError {
  return invalid(`${name} must be ${rule}, not ${describe(value)}`);
}

export function checkText(name: string, value: unknown): asserts value is string {
  if (typeof value !== "string") throw mustBe(`\`${name}\``, "a string", value);
}

/** Text is not shown, since it may be a secret in the wrong place. */
function describe(value: unknown): string {
  if (value === null || ["undefined", "number", "boolean"].includes(typeof value)) return String(value);
  const kind = typeof value === "object" ? (value.constructor?.name ?? "Object") : typeof value;
  return `${/^[aeio]/i.test(kind) ? "an" : "a"} ${kind}`;
}

export function messageOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : String(thrown);
}

/** Runs `action`, and starts the message of any `StatusError` with the `subject` that it is about. */
export function about<Result>(subject: string, action: () => Result): Result {
  try {
    return action();
  } catch (thrown) {
    if (!(thrown instanceof StatusError)) throw thrown;
    throw errorOf(thrown.code, `${subject}: ${thrown.problem ?? thrown.message}`, thrown.hint);
  }
}

/** Keeps the status of an error of ours, and gives any other the fallback. */
export function toStatusError(thrown: unknown, code: number, context: string): StatusError {
  if (thrown instanceof StatusError) return thrown;
  return new StatusError(code, `${context}: ${messageOf(thrown)}`, { cause: thrown });
}
