import { create, element, onClick, setText, showProblem } from "../dom.js";
import type { Flag } from "../session.js";
import { asCommand } from "./as-command.js";
import { asPython } from "./as-python.js";
import type { CopiedRun, Copy } from "./copied-run.js";

/** Makes "Copy as command" and "Copy as Python" work. `choices` gives the flags for what is chosen among the results. */
export function watchCopyButtons(run: () => Promise<CopiedRun>, choices: () => Flag[]): void {
  onClick("copy-command", () => void copy("command", async () => asCommand(await run(), choices())));
  onClick("copy-python", () => void copy("Python", async () => asPython(await run())));
  element("batch", HTMLFormElement).addEventListener("input", () => setText("copy-state", ""));
}

async function copy(what: string, make: () => Promise<Copy>): Promise<void> {
  setText("copy-state", "");
  showProblem("batch-problem");
  try {
    const { text, remarks } = await make();
    if (await isCopied(text)) setText("copy-state", [`Copied the ${what}.`, ...remarks].join(" "));
    else showToCopy({ text, remarks });
  } catch (thrown) {
    showProblem("batch-problem", thrown);
  }
}

/** A page on plain HTTP has no clipboard, and a browser may refuse it to any other. */
async function isCopied(text: string): Promise<boolean> {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    return false;
  }
}

function showToCopy({ text, remarks }: Copy): void {
  const box = element("copy-text", HTMLTextAreaElement);
  box.value = text;
  element("copy-remarks", HTMLElement).replaceChildren(...remarks.map((remark) => create("li", {}, remark)));
  element("copy", HTMLDialogElement).showModal();
  box.focus();
  box.select();
}
