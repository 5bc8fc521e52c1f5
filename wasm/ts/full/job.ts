// Jobs: from the rows of a file to result rows, by the same code as in the command.
import { checkedAddress } from "../addresses.js";
import type { Settings } from "../binding.js";
import { isRaw } from "../codec.js";
import { explained, type Hint } from "../hints.js";
import {
  COUNT,
  checked,
  FLAG,
  type FleetPolicies,
  isRecord,
  oneOf,
  type Policies,
  type Rule,
  type Rules,
} from "../options.js";
import { invalid } from "../status.js";
import type { StartJob } from "./binding.js";
import { type Message, toJson } from "./json.js";
import { FLEET_POLICIES, JSON_OPTIONS, type JsonOptions, POLICIES, TEXT, TEXT_OR_TEXTS } from "./options.js";
import { CELL_OPTIONS, type CellOptions, cellFields } from "./rows.js";
import { type Job, RunningJob } from "./running-job.js";
import { type ReplyStages, type RequestStages, STAGES, stagesOf } from "./stages.js";
import { finish } from "./task.js";

/** A file of rows, and where they go. Give `requests` or `calls`, or only a `request` for every address. */
export interface JobInput {
  /** For the rows that have no address of their own. Several pair with the rows, unless `cross` or `spread` is set. */
  address?: string | readonly string[] | undefined;
  /** For the rows that have no method of their own. */
  method?: string | undefined;
  /** A base, over which each row's own request is merged. */
  request?: object | undefined;
  /** The bytes or the text of a file in which each row is a request. */
  requests?: Uint8Array | string | undefined;
  /** Or of one in which each row has any of `address`, `method`, `request` and `metadata`. */
  calls?: Uint8Array | string | undefined;
  /** The file's name, for messages. Its extension gives the default `format`. */
  name?: string | undefined;
}

/** How a job reads its rows, runs its calls and writes its result rows. */
export interface JobOptions<Reply = Message, Item = Reply, Input = Message>
  extends Policies,
    FleetPolicies,
    JsonOptions,
    CellOptions,
    RequestStages<Input>,
    ReplyStages<Reply, Item> {
  /** `json` is JSON Lines, concatenated JSON or one array. Defaults to what the name says, or else `json`. */
  format?: "json" | "csv" | "tsv" | undefined;
  /** The encoding of bytes that have no byte-order mark, such as `windows-1252`. Defaults to UTF-8. */
  encoding?: string | undefined;
  /** Whether a table's blank rows, totals and rules are sent too. Defaults to false. */
  allRows?: boolean | undefined;
  /** Whether double quotes enclose a table's cells. If not, they are text. Defaults to true. */
  quotes?: boolean | undefined;
  /** Whether columns and members that name no field are passed over, rather than refused. Defaults to false. */
  ignoreUnknownColumns?: boolean | undefined;
  /** How many times the whole file is sent. Defaults to 1. */
  repeat?: number | undefined;
  /** Whether every row goes to every address. Defaults to false. */
  cross?: boolean | undefined;
  /** Addresses whose calls are left out. The other calls keep their indices. One that matches nothing is an error. */
  exclude?: string | readonly string[] | undefined;
  /** Whether result rows come in input order, rather than as calls finish. Defaults to true. */
  ordered?: boolean | undefined;
  /** Whether each result row has its `input`. Defaults to false. */
  copyInput?: boolean | undefined;
  /** Whether each result row also has a line of CSV. Defaults to false. It makes `defaultValues` default to true. */
  csv?: boolean | undefined;
  /** Whether a CSV cell that a spreadsheet would run as a formula gets a leading `'`. Defaults to true. */
  formulaGuard?: boolean | undefined;
  /** Your own words for hints in the rows and notes, where the names of these options would mean nothing. */
  remedies?: Readonly<Partial<Record<Hint, string>>> | undefined;
}

const FILE: Rule = ["a Uint8Array or a string", isRaw];

const INPUT: Rules<JobInput> = {
  address: TEXT_OR_TEXTS,
  method: TEXT,
  request: ["a plain object", isRecord],
  requests: FILE,
  calls: FILE,
  name: TEXT,
};

export const JOB_OPTIONS: Rules<JobOptions> = {
  ...POLICIES,
  ...FLEET_POLICIES,
  ...STAGES,
  ...JSON_OPTIONS,
  ...CELL_OPTIONS,
  format: oneOf("json", "csv", "tsv"),
  encoding: TEXT,
  allRows: FLAG,
  quotes: FLAG,
  ignoreUnknownColumns: FLAG,
  repeat: [COUNT[0], (value: number) => COUNT[1](value as never) && Number.isFinite(value)],
  cross: FLAG,
  exclude: TEXT_OR_TEXTS,
  ordered: FLAG,
  copyInput: FLAG,
  csv: FLAG,
  formulaGuard: FLAG,
  remedies: ["an object of texts", isRecord],
};

/** A job's checked options over its client's. */
type JobSettings = Settings & Omit<JobOptions<never, never, never>, keyof Settings>;

export async function jobOf(start: StartJob, input: JobInput, settings: JobSettings): Promise<Job> {
  const wording = {
    message: (problem: string, hint: Hint | "") => explained(problem, hint, settings.remedies).message,
  };
  return new RunningJob(await finish(start(jobFields(input, settings), wording), settings), settings);
}

/** What the binding reads of a job. */
export function jobFields(input: JobInput, settings: JobSettings): Settings {
  if (settings.cross && settings.spread) throw invalid("`cross` and `spread` cannot be used together");
  const { csv, expect, next, each, select, keep = [] } = settings;
  const fields = {
    ordered: true,
    // Neither an empty cell nor `undefined` in a function would pass for a field's default.
    defaultValues: Boolean(csv || expect || next || each || select),
    ...settings,
    ...cellFields(settings),
    ...inputFields(checked(input, INPUT), settings),
    exclude: listOf(settings.exclude),
    keep: [keep].flat(),
    stages: stagesOf(settings),
  };
  return fields;
}

/** What the binding reads of a checked input. */
function inputFields({ address, method, request, requests, calls, name }: JobInput, { spread }: JobSettings): object {
  const json = request && toJson(request);
  const file = requests ?? calls ?? json;
  if (file === undefined || (requests !== undefined && calls !== undefined))
    throw invalid("a job needs either `requests` or `calls`, or one `request` for every address");
  if (calls === undefined && (address === undefined || method === undefined))
    throw invalid(`a job of \`${requests === undefined ? "request" : "requests"}\` needs \`address\` and \`method\``);
  const hasFile = (requests ?? calls) !== undefined;
  return {
    ...(typeof file === "string" ? { input: new TextEncoder().encode(file), encoding: undefined } : { input: file }),
    ...(hasFile ? { request: json } : { format: "json", cross: !spread }),
    addresses: listOf(address),
    method,
    hasCalls: calls !== undefined,
    name: name ?? (hasFile ? "the input" : "the request"),
  };
}

function listOf(addresses: string | readonly string[] | undefined): string[] | undefined {
  return addresses === undefined ? undefined : [addresses].flat().map(checkedAddress);
}
