// The Graph view's engine: it reads, checks and runs flows and GraphDefs.
import { expose } from "comlink";
import { settingsOf } from "../../../ts/client.js";
import type { Task } from "../../../ts/full/binding.js";
import { finish } from "../../../ts/full/task.js";
import { explained } from "../../../ts/hints.js";
import { connect, loadBinding } from "../engine/allcall.js";
import { messageOf, REMEDIES } from "../remedies.js";
import type { Fleet } from "../run.js";
import type { OpenedGraph, RawRun } from "./binding.js";
import type { Outline, Problem, Report, RunRequest, Source, StepReport } from "./model.js";
import { flowOutline, graphOutline, MOST_NODES, methodsLabel } from "./outlines.js";
import { flowOutput, tensorOutput } from "./output-text.js";

/** The GraphDef that was opened last. It keeps its variables from one run to the next. */
let graph: OpenedGraph | undefined;
/** The headers of the current run, which that graph's calls ask for. */
let headers: Fleet["metadata"] = [];
let running = new AbortController();

const engine = {
  /** What a file holds, by the command's rule. */
  async read(name: string, bytes: Uint8Array): Promise<{ source: Source } | { problem: Problem }> {
    try {
      return { source: (await loadBinding()).readGraphFile(name, bytes) };
    } catch (thrown) {
      return { problem: problemOf(thrown) };
    }
  },

  /** Checks a flow or a GraphDef. A GraphDef that passes is the one that `run` then takes. */
  async open(source: Source): Promise<{ outline: Outline } | { problem: Problem }> {
    try {
      const binding = await loadBinding();
      if (typeof source === "string") {
        const flow = new binding.EditedFlow(source);
        const outline = flow.outline();
        flow.free();
        return { outline: flowOutline(outline) };
      }
      const { connections, defaults } = await connect({ metadata: () => headers });
      const opened = new binding.OpenedGraph(connections, settingsOf(defaults), source);
      graph?.free();
      graph = opened;
      return { outline: graphOutline(opened.outline()) };
    } catch (thrown) {
      return { problem: problemOf(thrown) };
    }
  },

  /** Runs the flow with this text, or without one the GraphDef that is open. */
  async run(text: string | undefined, request: RunRequest): Promise<Report> {
    running = new AbortController();
    const { signal } = running;
    let began = performance.now();
    let ran: RawRun;
    try {
      const task = text === undefined ? startGraph(request) : await startFlow(text, request);
      began = performance.now();
      ran = await finish(task, { signals: [signal] });
    } catch (thrown) {
      ran = { error: thrown as Error };
    }
    const elapsedMs = performance.now() - began;
    const output = text === undefined ? tensorOutput : flowOutput;
    return {
      elapsedMs,
      outputs: (ran.outputs ?? []).map(([name, json]) => output(name, json)),
      steps: stepsOf(ran, signal.aborted),
      notes: (ran.notes ?? []).map(({ problem, hint }) => explained(problem, hint, REMEDIES).message),
      problem: ran.error && problemOf(ran.error),
      failedOutput: ran.failedOutput,
    };
  },

  cancel(): void {
    running.abort();
  },
};

export type GraphEngine = typeof engine;
expose(engine);

function fieldsOf({ inputs, fetches, targets }: RunRequest) {
  return { feeds: inputs.map(([name]) => name), values: inputs.map(([, text]) => text), fetches, targets };
}

async function startFlow(text: string, request: RunRequest): Promise<Task<RawRun>> {
  const { metadata, descriptorSet } = request.fleet;
  const { binding, connections, defaults } = await connect({ metadata, descriptorSet });
  const flow = new binding.EditedFlow(text);
  try {
    return flow.run(connections, new binding.Types(defaults), { ...settingsOf(defaults), ...fieldsOf(request) });
  } finally {
    flow.free();
  }
}

function startGraph(request: RunRequest): Task<RawRun> {
  if (graph === undefined) throw new Error("open a graph first");
  headers = request.fleet.metadata;
  return graph.run(fieldsOf(request));
}

function stepsOf({ steps = [] }: RawRun, wasCancelled: boolean): StepReport[] {
  // A graph of this size is not drawn, so the page has no place for the time of each op.
  const isHuge = steps.length > 100 * MOST_NODES;
  return steps
    .filter(({ calls, ending }) => !isHuge || calls > 0 || ending !== "done")
    .map((step) => ({
      ...step,
      methods: step.methods.map((method) => methodsLabel([method])),
      ending: wasCancelled && step.ending !== "done" ? "cancelled" : step.ending,
      failures: step.failures.map(({ address, status, error }) => ({ address, status, message: messageOf(error) })),
    }));
}

function problemOf(thrown: unknown): Problem {
  return { message: messageOf(thrown), line: (thrown as Partial<Problem> | undefined)?.line };
}
