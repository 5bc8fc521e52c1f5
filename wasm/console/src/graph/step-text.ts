import { count, counted } from "../format.js";
import type { StepReport } from "./model.js";

const ENDINGS = { done: "", stopped: "Stopped", failed: "Failed", cancelled: "Cancelled" };

/** How a step ended, unless it was done, and what its calls did. */
export function stepText({ ending, calls, failed, runs }: StepReport): string {
  const ofCalls =
    failed > 0 ? `${count(failed)} of ${counted(calls, "call")} failed` : calls > 0 && counted(calls, "call");
  return [ENDINGS[ending], ofCalls, runs > 1 && `${count(runs)} runs`].filter(Boolean).join(" · ");
}

/** What decides its colour. A step that is done is `partial` if some of its calls failed. */
export function stepState({ ending, failed }: StepReport): string {
  return ending === "done" && failed > 0 ? "partial" : ending;
}
