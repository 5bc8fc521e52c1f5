// A run as a Python program. The package's keywords are the command's flags.
import { messageOf } from "../remedies.js";
import {
  type CopiedFlag,
  type CopiedRun,
  type Copy,
  callFlags,
  cellFlags,
  isRepeatable,
  remarksOn,
} from "./copied-run.js";
import { parseMessages, parseValue, written } from "./json-text.js";

const CONSTANTS: Record<string, string> = { true: "True", false: "False", null: "None", "-0": "-0.0" };
const NUMBERS = ["concurrency", "retries", "rate", "quorum", "connections"];
/** The flags that are no keywords. */
const ONLY_FLAGS = ["protoset-out"];

interface Program {
  flags: CopiedFlag[];
  imports: string[];
  body: string[];
  remarks: string[];
}

/** Throws for a request that is not JSON. */
export function asPython(run: CopiedRun): Copy {
  const { name, requests } = run.rows;
  const format = run.options.format ?? /\.(csv|tsv)$/i.exec(name)?.[1]?.toLowerCase();
  const isTable = typeof requests !== "string" && (format === "csv" || format === "tsv");
  const { flags, imports, body, remarks } = isTable ? tableProgram(run, format) : batchProgram(run);
  const modules = [...imports, ...(flags.some(({ variable }) => variable) ? ["os"] : [])];
  const lines = [
    ...["allcall", ...modules].sort().map((module) => `import ${module}`),
    "",
    `addresses = [${run.fleet.addresses.map(text).join(", ")}]`,
    `method = ${text(run.method)}`,
    ...body,
  ];
  return { text: `${lines.join("\n")}\n`, remarks: [...remarksOn(run, flags), ...remarks] };
}

function batchProgram(run: CopiedRun): Program {
  const { name, requests } = run.rows;
  const { repeat = 1, spread, encoding = "utf-8-sig", ignoreUnknownColumns } = run.options;
  const flags = callFlags(run);
  const isTyped = typeof requests === "string";
  const reading = isTyped ? [] : [`with open(${text(name)}, encoding=${text(encoding)}) as file:`];
  const assignment = isTyped ? `requests = ${typedRequests(requests)}` : `    requests = ${jsonReader(requests)}`;
  const batch = run.isOneStream
    ? "allcall.RequestStream(requests)"
    : `requests${repeat > 1 ? ` * ${repeat}` : ""}, ${spread ? "spread" : "cross"}=True`;
  const body = [
    ...reading,
    assignment,
    "",
    `client = ${call("allcall.Client", keywords(flags))}`,
    `for row in client.${run.repliesStream ? "streams" : "scatter"}(addresses, method, ${batch}):`,
    "    print(row)",
  ];
  const remarks = ignoreUnknownColumns
    ? ["Python refuses members that name no field, unless you add lenient=True."]
    : [];
  return { flags, imports: isTyped ? [] : ["json"], body, remarks };
}

/** `allcall.Map` takes its addresses as replicas, and has no quorum. */
function tableProgram(run: CopiedRun, format: "csv" | "tsv"): Program {
  if (run.isOneStream)
    throw new Error("Python takes a stream of requests as dicts, not as a table; use Copy as command");
  const { repeat = 1, spread, encoding, quotes, quorum } = run.options;
  const flags = [...callFlags(run), ...cellFlags(run)].filter(({ name }) => name !== "quorum");
  const reading = [
    text(run.rows.name),
    "infer_schema=False",
    `separator=${text(format === "tsv" ? "\t" : ",")}`,
    ...(encoding ? [`encoding=${text(encoding)}`] : []),
    ...(quotes === false ? ["quote_char=None"] : []),
  ];
  const body = [
    `table = polars.read_csv(${reading.join(", ")})`,
    ...(repeat > 1 ? [`table = polars.concat([table] * ${repeat})`] : []),
    "",
    ...(spread ? [] : ["for address in addresses:"]),
    ...[
      `send = ${call("allcall.Map", [spread ? "addresses" : "address", "method", ...keywords(flags)])}`,
      "print(send(table))",
    ]
      .flatMap((statement) => statement.split("\n"))
      .map((line) => (spread ? line : `    ${line}`)),
  ];
  const remarks = [
    "Polars reads the table here. Check its separator, and remove any title or totals, which Polars takes for rows.",
    ...(quorum === undefined ? [] : ["A table in Python has no quorum, so every row is sent."]),
  ];
  return { flags, imports: ["polars"], body, remarks };
}

/** JSON's numbers are Python's too, and so are its strings once `\/` and pairs of surrogates are spelled out. */
function typedRequests(json: string): string {
  const literal = (scalar: string) =>
    scalar.startsWith('"') ? text(JSON.parse(scalar)) : (CONSTANTS[scalar] ?? scalar);
  try {
    const items = parseMessages(json).messages.map(({ value }) => written(value, undefined, literal));
    return items.length === 1 ? `[${items[0]}]` : `[\n${items.map((item) => `    ${item},\n`).join("")}]`;
  } catch (thrown) {
    throw new Error(`Request: ${messageOf(thrown)}`);
  }
}

/** An expression for the requests in `file`, by how the file starts: an array, JSON Lines, or one message. */
function jsonReader(bytes: Uint8Array): string {
  const start = new TextDecoder().decode(bytes.subarray(0, 1 << 20)).trimStart();
  if (start.startsWith("[")) return "json.load(file)";
  const isLines = parseValue(start.split("\n", 1)[0] ?? "") !== undefined;
  return isLines ? "[json.loads(line) for line in file if line.strip()]" : "[json.load(file)]";
}

function keywords(flags: CopiedFlag[]): string[] {
  const names = new Set(flags.map(({ name }) => name).filter((name) => !ONLY_FLAGS.includes(name)));
  return [...names].map((name) => {
    const values = flags.filter((flag) => flag.name === name).map(expression);
    return `${name.replaceAll("-", "_")}=${isRepeatable(name) || values.length > 1 ? `[${values.join(", ")}]` : values[0]}`;
  });
}

function expression({ name, value, variable }: CopiedFlag): string {
  if (variable !== undefined) return `${value ? `${text(value)} + ` : ""}os.environ[${text(variable)}]`;
  if (value === undefined) return "True";
  return NUMBERS.includes(name) && String(Number(value)) === value && /^\d/.test(value) ? value : text(value);
}

function call(callee: string, parameters: string[]): string {
  const line = `${callee}(${parameters.join(", ")})`;
  return line.length <= 80 ? line : `${callee}(\n${parameters.map((one) => `    ${one},\n`).join("")})`;
}

/** A string literal without control characters. */
function text(value: string): string {
  return JSON.stringify(value).replace(/\p{Cc}/gu, (control) => `\\x${control.charCodeAt(0).toString(16)}`);
}
