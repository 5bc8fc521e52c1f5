// A run as the command's flags, which both "Copy as command" and "Copy as Python" start from.
import type { Run } from "../run.js";
import type { Flag, RelaySession } from "../session.js";

export interface CopiedRun extends Run {
  relay: RelaySession | undefined;
  /** The names of the schema files that are loaded in the page. */
  schemaFiles: string[];
  repliesStream: boolean;
}

/** A flag whose value, after any `value`, comes from an environment variable. No secret is ever copied. */
export interface CopiedFlag {
  name: string;
  value?: string | undefined;
  variable?: string;
}

/** The text to copy, and what its user must know. */
export interface Copy {
  text: string;
  remarks: string[];
}

const REPEATABLE = [
  "proto",
  "protoset",
  "import-path",
  "header",
  "rpc-header",
  "reflect-header",
  "header-file",
  "expect",
];

export function isRepeatable(name: string): boolean {
  return REPEATABLE.includes(name);
}

/** The flags for the schema, the connections, the headers and the policies. The page's replace those of `allcall ui`. */
export function callFlags({ fleet, options, expect, relay, schemaFiles }: CopiedRun): CopiedFlag[] {
  const { timeoutMs, hedge } = options;
  const own = [
    ...schemaFiles.map((name) => ({ name: /\.proto$/i.test(name) ? "proto" : "protoset", value: pathOf(name) })),
    ...flagsOf({
      concurrency: options.concurrency,
      timeout: timeoutMs === 0 ? "none" : timeoutMs && `${timeoutMs}ms`,
      retries: options.retries,
      rate: options.rate,
      hedge: hedge === undefined ? undefined : `${hedge}ms`,
      quorum: options.quorum,
      bytes: options.bytes === "base64" ? undefined : options.bytes,
      lenient: options.lenient,
      expect,
    }),
  ];
  const typedHeaders = fleet.metadata.map(([name]) => name.toLowerCase());
  const isKept = ({ name, header }: Flag) =>
    !typedHeaders.includes(header ?? "") && (isRepeatable(name) || !own.some((flag) => flag.name === name));
  const inherited: Flag[] = relay?.flags.filter(isKept) ?? [{ name: "protocol", value: "grpc-web" }];

  const variables = new Set<string>();
  function variable(words: string): string {
    const stem = words.toUpperCase().replace(/[^A-Z0-9]/g, "_");
    let name = stem;
    for (let number = 2; variables.has(name); number++) name = `${stem}_${number}`;
    variables.add(name);
    return name;
  }
  return [
    ...inherited.map(({ name, value, isSecret }) =>
      isSecret ? { name, variable: variable(`UI_${name}`) } : { name, value },
    ),
    ...fleet.metadata.map(([name]) => ({ name: "header", value: `${name}: `, variable: variable(`HEADER_${name}`) })),
    ...own,
  ];
}

/** The flags that say how the cells of a table are read. */
export function cellFlags({ options }: CopiedRun): CopiedFlag[] {
  return flagsOf({
    "decimal-mark": options.decimalMark,
    "date-order": options.dateOrder,
    "utc-offset": options.utcOffset,
    "ignore-unknown-columns": options.ignoreUnknownColumns,
  });
}

/** True gives a switch. False and undefined give nothing. */
export function flagsOf(values: Record<string, string | number | boolean | undefined>): CopiedFlag[] {
  const given = Object.entries(values).filter(([, value]) => value !== undefined && value !== false);
  return given.map(([name, value]) => (value === true ? { name } : { name, value: String(value) }));
}

/** A file's name as a path that cannot be taken for a flag, for stdin or for a list. */
export function pathOf(name: string): string {
  return /^\w/.test(name) ? name : `./${name}`;
}

export function remarksOn({ rows, schemaFiles }: CopiedRun, flags: CopiedFlag[]): string[] {
  const files = [...schemaFiles, ...(typeof rows.requests === "string" ? [] : [rows.name])];
  const variables = flags.flatMap(({ name, value, variable }) => {
    if (variable === undefined) return [];
    return [
      `${variable} to ${value ? `the value of the header ${value.slice(0, -2)}` : `what allcall ui got as --${name}`}`,
    ];
  });
  return [
    ...variables.map((variable) => `Set the environment variable ${variable}.`),
    ...(files.length > 0 ? [`Run it in the folder that has ${files.join(", ")}.`] : []),
  ];
}
