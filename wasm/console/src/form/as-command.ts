// A run as a command line for bash or zsh.
import {
  type CopiedFlag,
  type CopiedRun,
  type Copy,
  callFlags,
  cellFlags,
  flagsOf,
  pathOf,
  remarksOn,
} from "./copied-run.js";
import { parseValue, written } from "./json-text.js";

/** Linux takes an argument of at most 128 KiB, and a character may need three bytes. */
const LONGEST_ARGUMENT = 40_000;

/** `choices` are the flags for what is chosen among the results. Throws for what a command line cannot say. */
export function asCommand(run: CopiedRun, choices: CopiedFlag[]): Copy {
  const { addresses } = run.fleet;
  const odd = [...addresses, run.method].find((word) => /^[-@]/.test(word));
  if (odd !== undefined) throw new Error(`the command would take \`${odd}\` for a flag or a file`);
  const input = inputOf(run);
  const output = flagsOf({ "no-formula-guard": run.options.formulaGuard === false });
  const flags = [...input.flags, ...callFlags(run), ...output, ...choices];
  const lines = [`allcall call ${quote(addresses.join(","))} ${quote(run.method)}`, ...flags.map(flagText)];
  const command = lines.join(lines.join(" ").length > 100 ? " \\\n  " : " ");
  return { text: input.around(command), remarks: remarksOn(run, flags) };
}

/** The flags that give the requests, and the shell code that feeds or repeats the command. */
function inputOf(run: CopiedRun): { flags: CopiedFlag[]; around(command: string): string } {
  const { rows, options, isOneStream } = run;
  const { repeat = 1, spread, cross } = options;
  const repeated = (code: string) => (repeat > 1 ? `for _ in $(seq ${repeat}); do ${code}; done` : code);
  const text = rows.requests;
  if (typeof text !== "string") {
    const flags = flagsOf({
      ...(isOneStream ? { data: `@${pathOf(rows.name)}` } : { requests: pathOf(rows.name), cross, spread }),
      "input-format": options.format,
      encoding: options.encoding,
      "all-rows": options.allRows,
      "no-quotes": options.quotes === false,
    });
    return { flags: [...flags, ...cellFlags(run)], around: repeated };
  }
  const only = repeat === 1 && text.length <= LONGEST_ARGUMENT ? parseValue(text) : undefined;
  if (only?.kind === "object") return { flags: flagsOf({ data: written(only), spread }), around: (command) => command };
  // Through stdin, no text can be taken for the name of a file.
  const flags = flagsOf(isOneStream ? { data: "@-" } : { requests: "-", "input-format": "json", cross, spread });
  return { flags, around: (command) => `${repeated(`printf '%s\\n' ${quote(text)}`)} |\n${command}` };
}

function flagText({ name, value, variable }: CopiedFlag): string {
  // The shell stops if the variable is not set.
  if (variable !== undefined) return `--${name} ${value ? quote(value) : ""}"\${${variable}?}"`;
  if (value === undefined) return `--${name}`;
  return `--${name}${/^-./s.test(value) ? "=" : " "}${quote(value)}`;
}

/** One word of the shell. Control characters are escaped, since a terminal would act on them when they are pasted. */
function quote(word: string): string {
  if (word.includes("\0")) throw new Error("a command line cannot hold the character U+0000");
  if (/^[\w@%+:,./-]+$/.test(word)) return word;
  if (!/[^\P{Cc}\n]/u.test(word)) return `'${word.replaceAll("'", "'\\''")}'`;
  const escaped = (character: string) =>
    [...new TextEncoder().encode(character)].map((byte) => `\\x${byte.toString(16).padStart(2, "0")}`).join("");
  return `$'${word.replace(/[\p{Cc}'\\!]/gu, escaped)}'`;
}
