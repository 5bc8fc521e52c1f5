// Flows: chains of calls, written in YAML or JSON.
import type { Fields, Settings } from "../binding.js";
import { explained } from "../hints.js";
import { checked, isRecord, type Rules } from "../options.js";
import { about, mustBe } from "../status.js";
import type { RawFlow, RawFlowRun, Task } from "./binding.js";
import { CALL_OPTIONS, type GraphOptions } from "./graph.js";
import { exactlyParsed, type Message, toJson } from "./json.js";
import { TEXTS } from "./options.js";
import type { Note } from "./running-job.js";
import { finish } from "./task.js";

/** The options of one run. Its limits hold for all steps together, and its policies for those that have none. */
export interface FlowOptions extends Omit<GraphOptions, "devices"> {
  /** The outputs to give. With these or `targets`, only the steps that they need are run. Defaults to all. */
  fetches?: readonly string[] | undefined;
  /** Steps to run for their effect. */
  targets?: readonly string[] | undefined;
}

/** One step of a run. Times are from the start of the run. */
export interface StepStats {
  step: string;
  method: string;
  startMs: number;
  elapsedMs: number;
  /** How many calls it made, and how many of them failed. */
  calls: number;
  failed: number;
}

/** What a run gave. */
export interface FlowRun {
  /** By name. A whole number past 2^53 is a string. */
  outputs: Message;
  /** The steps that ran, in the order in which they started. */
  stats: StepStats[];
  notes: Note[];
}

/** A checked flow. Any number of runs may be under way. */
export interface Flow {
  readonly inputs: readonly string[];
  /** `needs` names the steps that must end before this one starts. */
  readonly steps: readonly { name: string; method: string; needs: readonly string[] }[];
  readonly outputs: readonly string[];
  /** Runs it once. It rejects with a `StatusError`, which for a call names its step, method and address. */
  run(feeds?: Readonly<Record<string, unknown>>, options?: FlowOptions): Promise<FlowRun>;
}

const FLOW_OPTIONS: Rules<FlowOptions> = { ...CALL_OPTIONS, fetches: TEXTS, targets: TEXTS };

/** `overDefaults` puts a run's options over the client's. */
export function flowOf(
  flow: RawFlow,
  start: (settings: Fields) => Task<RawFlowRun>,
  overDefaults: (options: FlowOptions) => Settings,
): Flow {
  return {
    ...flow.outline(),

    async run(feeds = {}, options = {}) {
      if (!isRecord(feeds)) throw mustBe("the feeds", "an object of values by name", feeds);
      const settings = overDefaults(checked(options, FLOW_OPTIONS));
      const given = Object.entries(feeds).filter(([, value]) => value !== undefined);
      const values = given.map(([name, value]) => about(`feed \`${name}\``, () => toJson(value)));
      const task = start({ ...settings, feeds: given.map(([name]) => name), values });
      const { outputs, stats, notes } = await finish(task, { signals: settings.signals });
      return {
        outputs: exactlyParsed(outputs) as Message,
        stats,
        notes: notes.map(({ problem, hint, isWarning }) => ({ ...explained(problem, hint), isWarning })),
      };
    },
  };
}
