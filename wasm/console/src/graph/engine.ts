// The page's side of worker.ts.
import type { Remote } from "comlink";
import type { Outline, Problem, Report, RunRequest, Source } from "./model.js";
import { StoppableWorker } from "./stoppable-worker.js";
import type { GraphEngine } from "./worker.js";

/** An expression or an op may never end, and its worker then cannot hear a cancel. */
const CANCEL_WAIT_MS = 2000;

const worker = new StoppableWorker<GraphEngine>(
  () => new Worker(new URL("./worker.ts", import.meta.url), { type: "module" }),
);
/** The GraphDef that the worker has. */
let opened: Uint8Array | undefined;

/** The flow or the GraphDef in a file. Rejects for any other. */
export async function read(name: string, bytes: Uint8Array): Promise<Source> {
  const answer = await askAgainIfStopped(async (engine) => engine.read(name, bytes));
  if ("problem" in answer) throw new Error(answer.problem.message);
  return answer.source;
}

export async function check(source: Source): Promise<{ outline: Outline } | { problem: Problem }> {
  const answer = await askAgainIfStopped(async (engine) => engine.open(source));
  if (typeof source !== "string" && "outline" in answer) opened = source;
  return answer;
}

/** Resolves also if the run fails or is cancelled, unless its worker had to be ended. */
export async function run(source: Source, request: RunRequest, signal: AbortSignal): Promise<Report> {
  if (typeof source !== "string" && source !== opened) await check(source);
  signal.throwIfAborted();
  let timer: ReturnType<typeof setTimeout> | undefined;
  const cancel = () => {
    worker.ask((engine) => engine.cancel()).catch(() => {});
    timer = setTimeout(() => {
      opened = undefined;
      worker.stop("the run was cancelled");
    }, CANCEL_WAIT_MS);
  };
  signal.addEventListener("abort", cancel);
  try {
    return await worker.ask((engine) => engine.run(typeof source === "string" ? source : undefined, request));
  } finally {
    signal.removeEventListener("abort", cancel);
    clearTimeout(timer);
  }
}

/** A question that waited behind a run that never ended goes to the new worker. */
function askAgainIfStopped<Result>(question: (engine: Remote<GraphEngine>) => Promise<Result>): Promise<Result> {
  return worker.ask(question).catch(() => worker.ask(question));
}
