// A protobuf-es message as ProtoJSON has it, for a method that is given by its name.
import { base64 } from "../base64.js";

type Fields = Record<string, unknown>;

export function isProtobufEs(value: unknown): value is Fields & { $typeName: string } {
  return typeof value === "object" && value !== null && typeof (value as Fields).$typeName === "string";
}

/** The message's JSON form. The messages inside it are left for the caller to convert in turn. */
export function fromProtobufEs({ $typeName, $unknown: _, ...fields }: Fields & { $typeName: string }): unknown {
  const [, wellKnown = ""] = /^google\.protobuf\.(\w+)$/.exec($typeName) ?? [];
  if (Object.hasOwn(WELL_KNOWN, wellKnown)) return WELL_KNOWN[wellKnown]?.(fields as never);
  if (/^(Double|Float|U?Int(32|64)|Bool|String|Bytes)Value$/.test(wellKnown)) return fields.value;
  const entries = Object.entries(fields).flatMap(([name, value]) => {
    if (!isOneof(value)) return [[name, value] as const];
    return value.case === undefined ? [] : [[value.case, value.value] as const];
  });
  // A name that JavaScript reserves has `$` after it.
  return Object.fromEntries(entries.map(([name, value]) => [name.replace(/\$$/, ""), value]));
}

function isOneof(value: unknown): value is { case: string | undefined; value?: unknown } {
  if (typeof value !== "object" || value === null || !Object.hasOwn(value, "case")) return false;
  return Object.keys(value).every((name) => name === "case" || name === "value");
}

const magnitude = (number: bigint) => (number < 0n ? -number : number);
const fraction = (nanos: number) => String(Math.abs(nanos)).padStart(9, "0");

type Time = { seconds: bigint; nanos: number };

/** The types that have a JSON form of their own. */
const WELL_KNOWN: Record<string, (message: never) => unknown> = {
  Timestamp: ({ seconds, nanos }: Time) =>
    new Date(Number(seconds) * 1000).toISOString().replace(/\d+Z$/, `${fraction(nanos)}Z`),
  Duration: ({ seconds, nanos }: Time) =>
    `${seconds < 0n || nanos < 0 ? "-" : ""}${magnitude(seconds)}.${fraction(nanos)}s`,
  FieldMask: ({ paths }: { paths: string[] }) =>
    paths.join().replace(/_(.)/g, (_, letter: string) => letter.toUpperCase()),
  Any: ({ typeUrl, value }: { typeUrl: string; value: Uint8Array }) =>
    typeUrl === "" ? {} : { "@type": typeUrl, "@value": base64(value) },
  Struct: ({ fields }: Fields) => fields,
  ListValue: ({ values }: Fields) => values,
  Value: ({ kind }: { kind: { case?: string; value?: unknown } }) =>
    kind.case === "nullValue" ? null : (kind.value ?? null),
};
