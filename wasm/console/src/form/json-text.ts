// Typed JSON as a tree that loses nothing: numbers keep their digits, and members their order, spelling and repeats.

export interface ObjectValue {
  kind: "object";
  members: Member[];
}

export interface ArrayValue {
  kind: "array";
  items: Value[];
}

export interface Member {
  name: string;
  value: Value;
}

/** The `json` of a scalar is as it was typed. */
export type Value = ObjectValue | ArrayValue | { kind: "scalar"; json: string };

/** A value, and where it stands in the text. */
export interface Located {
  value: Value;
  start: number;
  end: number;
}

export interface Messages {
  /** The items of one array, or else the values that follow each other. */
  messages: Located[];
  isArray: boolean;
}

/** A string without its closing quote is one token, or each `\"` in it would start a new search to the line's end. */
const TOKEN = /"[^"\\\n]*(?:\\.[^"\\\n]*)*"?|[{}[\],:]|[^ \t\r\n{}[\],:"]+/g;
/** Parsing and writing recurse. */
const DEEPEST = 200;

/** Throws, with the line, for text that is not JSON. */
export function parseMessages(text: string): Messages {
  const tokens = [...text.matchAll(TOKEN)];
  const outermostItems: Located[] = [];
  let next = 0;

  function fail(cause: string): never {
    const line = text.slice(0, tokens[next]?.index ?? text.trimEnd().length).split("\n").length;
    throw new Error(`line ${line} ${cause}`);
  }

  function take(token: string): boolean {
    if (tokens[next]?.[0] !== token) return false;
    next++;
    return true;
  }

  function listUntil<Item>(closer: string, item: () => Item): Item[] {
    if (take(closer)) return [];
    const items = [item()];
    while (take(",")) items.push(item());
    return take(closer) ? items : fail("is not valid JSON");
  }

  function member(depth: number): Member {
    const name = stringOf(located(depth).value);
    return name !== undefined && take(":") ? { name, value: located(depth).value } : fail("is not valid JSON");
  }

  function value(depth: number): Value {
    if (depth > DEEPEST) fail("is nested too deeply");
    if (take("{")) return { kind: "object", members: listUntil("}", () => member(depth + 1)) };
    if (take("[")) {
      const items = listUntil("]", () => located(depth + 1));
      if (depth === 0) for (const item of items) outermostItems.push(item);
      return { kind: "array", items: items.map((item) => item.value) };
    }
    const json = tokens[next]?.[0] ?? "";
    try {
      JSON.parse(json);
    } catch {
      fail("is not valid JSON");
    }
    next++;
    return scalar(json);
  }

  function located(depth: number): Located {
    const [start, found, last] = [tokens[next]?.index ?? 0, value(depth), tokens[next - 1]];
    return { value: found, start, end: (last?.index ?? 0) + (last?.[0].length ?? 0) };
  }

  const values: Located[] = [];
  while (next < tokens.length) values.push(located(0));
  const isArray = values.length === 1 && values[0]?.value.kind === "array";
  return { messages: isArray ? outermostItems : values, isArray };
}

/** The one value that `text` holds, or undefined. */
export function parseValue(text: string): Value | undefined {
  try {
    JSON.parse(text);
    return parseMessages(`[${text}]`).messages[0]?.value;
  } catch {
    return undefined;
  }
}

/** On one line, or with `indent` on many, of which all but the first start with it. */
export function written(value: Value, indent?: string, scalarText = (json: string) => json): string {
  if (value.kind === "scalar") return scalarText(value.json);
  const inner = indent === undefined ? undefined : `${indent}  `;
  const part = (child: Value) => written(child, inner, scalarText);
  const [opener, closer, parts] =
    value.kind === "array"
      ? ["[", "]", value.items.map(part)]
      : ["{", "}", value.members.map((member) => `${JSON.stringify(member.name)}: ${part(member.value)}`)];
  if (inner === undefined || parts.length === 0) return `${opener}${parts.join(", ")}${closer}`;
  return `${opener}\n${inner}${parts.join(`,\n${inner}`)}\n${indent}${closer}`;
}

export function scalar(json: string): Value {
  return { kind: "scalar", json };
}

export function quoted(text: string): Value {
  return scalar(JSON.stringify(text));
}

/** The text of a JSON string, or undefined for any other value. */
export function stringOf(value: Value | undefined): string | undefined {
  return value?.kind === "scalar" && value.json.startsWith('"') ? JSON.parse(value.json) : undefined;
}

export function isNull(value: Value | undefined): boolean {
  return value?.kind === "scalar" && value.json === "null";
}
