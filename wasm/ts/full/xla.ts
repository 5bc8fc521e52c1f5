import { absolute } from "../addresses.js";
import type { EventSink, Fields, Settings } from "../binding.js";
import { isBytes } from "../codec.js";
import { Inbox } from "../inbox.js";
import { checked, type Rules } from "../options.js";
import type { Outcome } from "../outcome.js";
import { invalid } from "../status.js";
import type { RawLiteral, Task } from "./binding.js";
import { TEXT_OR_TEXTS } from "./options.js";
import { finish } from "./task.js";
import { type Tensor, type TensorLike, tensorFromJson, tensorToJson } from "./tensor.js";

/** An XLA value: a tensor, an array for a tuple, or `null` for a token. */
export type Literal = Tensor | Literal[] | null;

/** An argument. A plain value gets its parameter's element type. */
export type Argument = TensorLike | readonly Argument[] | null;

/** A computation to run, and where. */
export interface Computation {
  address: string | readonly string[];
  /** A serialised `HloModuleProto`. */
  computation: Uint8Array;
  /** One for each parameter. Defaults to none. */
  arguments?: readonly Argument[] | undefined;
}

const COMPUTATION: Rules<Computation> = {
  address: TEXT_OR_TEXTS,
  computation: ["a Uint8Array", isBytes],
  arguments: ["an array", Array.isArray],
};

export async function run(
  start: (settings: Fields, sink: EventSink) => Task<RawLiteral[]>,
  given: Computation,
  settings: Settings,
): Promise<Outcome<Literal>[]> {
  const { address, computation, arguments: values = [] } = checked(given, COMPUTATION);
  if (address === undefined || computation === undefined) throw invalid("a run needs `address` and `computation`");
  const fields = {
    ...settings,
    addresses: [address].flat().map(absolute),
    computation,
    arguments: tensorToJson(values),
  };
  const inbox = new Inbox(settings.keepMetadata === true);
  const responses = await finish(start(fields, inbox), settings);
  return inbox
    .take()
    .map(({ event }) => event as Outcome)
    .map((outcome, at) => (outcome.ok ? { ...outcome, response: literalOf(responses[at] ?? null) } : outcome));
}

function literalOf(raw: RawLiteral): Literal {
  return typeof raw === "string" ? tensorFromJson(raw) : (raw?.map(literalOf) ?? null);
}
