// A request's types, in the JSON of `allcall describe --format json`, and how ProtoJSON writes each.

export interface Field {
  name: string;
  jsonName: string;
  /** A scalar's name, or the full name of a message or an enum. For a map, that of its values. */
  type: string;
  label: "implicit" | "optional" | "required" | "repeated" | "map";
  keyType?: string;
  oneof?: string;
  comment?: string;
}

export interface MessageType {
  name: string;
  fields: Field[];
  comment?: string;
}

export interface EnumType {
  name: string;
  values: { name: string; number: number }[];
}

/** The well-known types are left out, unless the request is one. */
export interface RequestTypes {
  method: { input: string; comment?: string };
  messages: MessageType[];
  enums: EnumType[];
}

/** How a value of some type is edited. */
export type Shape =
  | { kind: "text"; example?: string }
  | { kind: "number"; isQuoted: boolean }
  | { kind: "bytes" }
  | { kind: "choice"; choices: string[] }
  | { kind: "message"; type: MessageType }
  | { kind: "json"; example: string };

const NUMBER: Shape = { kind: "number", isQuoted: false };
/** Many readers of JSON round a number past 2^53. */
const LONG_NUMBER: Shape = { kind: "number", isQuoted: true };
const BOOLEAN: Shape = { kind: "choice", choices: ["false", "true"] };

const WELL_KNOWN: Record<string, Shape> = {
  Timestamp: { kind: "text", example: "2030-01-31T12:00:00Z" },
  Duration: { kind: "text", example: "1.5s" },
  FieldMask: { kind: "text", example: "name,address.city" },
  StringValue: { kind: "text" },
  BytesValue: { kind: "bytes" },
  BoolValue: BOOLEAN,
  Int32Value: NUMBER,
  UInt32Value: NUMBER,
  FloatValue: NUMBER,
  DoubleValue: NUMBER,
  Int64Value: LONG_NUMBER,
  UInt64Value: LONG_NUMBER,
  Empty: { kind: "message", type: { name: "google.protobuf.Empty", fields: [] } },
  Any: { kind: "json", example: '{"@type": "type.googleapis.com/google.protobuf.Empty"}' },
  Struct: { kind: "json", example: "{}" },
  ListValue: { kind: "json", example: "[]" },
  Value: { kind: "json", example: "null" },
  NullValue: { kind: "json", example: "null" },
};

export function shapeOf(type: string, types: RequestTypes): Shape {
  if (type === "string") return { kind: "text" };
  if (type === "bytes") return { kind: "bytes" };
  if (type === "bool") return BOOLEAN;
  if (/^([us]?int|s?fixed)64$/.test(type)) return LONG_NUMBER;
  if (/^(([us]?int|s?fixed)32|float|double)$/.test(type)) return NUMBER;
  const wellKnown = Object.entries(WELL_KNOWN).find(([name]) => type === `google.protobuf.${name}`);
  if (wellKnown !== undefined) return wellKnown[1];
  const message = types.messages.find(({ name }) => name === type);
  if (message !== undefined) return { kind: "message", type: message };
  const values = types.enums.find(({ name }) => name === type)?.values;
  if (values !== undefined) return { kind: "choice", choices: values.map(({ name }) => JSON.stringify(name)) };
  return { kind: "json", example: "{}" };
}

/** The JSON that a new value starts as. */
export function initialJson(shape: Shape): string {
  switch (shape.kind) {
    case "number":
      return shape.isQuoted ? '"0"' : "0";
    case "choice":
      return shape.choices[0] ?? "0";
    case "message":
      return "{}";
    case "json":
      return shape.example;
    default:
      return '""';
  }
}

export function hasBytes(types: RequestTypes): boolean {
  return types.messages.some(({ fields }) => fields.some(({ type }) => shapeOf(type, types).kind === "bytes"));
}

/** A field's type as a `.proto` file has it, without the package. */
export function typeLabel({ type, label, keyType }: Field): string {
  const name = type.slice(type.lastIndexOf(".") + 1);
  if (label === "map") return `map<${keyType}, ${name}>`;
  return label === "repeated" || label === "required" ? `${label} ${name}` : name;
}
