// The outputs of a run, and its steps with their failed calls.
import { create, download, element, onClick, setText } from "../dom.js";
import { count, duration } from "../format.js";
import { advised } from "../reach.js";
import type { Fleet } from "../run.js";
import { fillList } from "./long-list.js";
import type { FailedCall, Output, Report, StepReport } from "./model.js";
import { stepState, stepText } from "./step-text.js";

const OUTPUTS_AT_A_TIME = 20;
const STEPS_AT_A_TIME = 50;
const FAILURES_AT_A_TIME = 20;

export class ReportView {
  #outputs: Output[] = [];

  constructor() {
    onClick("download-outputs", () => {
      const members = this.#outputs.flatMap(({ name, json }, at) => [
        `${at > 0 ? "," : ""}${JSON.stringify(name)}:`,
        json,
      ]);
      download("outputs.json", new Blob(["{", ...members, "}\n"]));
    });
    this.show();
  }

  /** `fleet` is that of the run. */
  show(report?: Report, fleet?: Fleet): void {
    this.#outputs = report?.outputs ?? [];
    element("download-outputs", HTMLElement).hidden = this.#outputs.length === 0;
    fillList(element("graph-outputs", HTMLElement), this.#outputs, OUTPUTS_AT_A_TIME, outputSection);
    const why =
      report === undefined
        ? "Run to see them."
        : report.problem
          ? "None: the run did not finish."
          : "None was fetched.";
    setText("no-outputs", this.#outputs.length === 0 ? why : "");

    const steps = listed(report?.steps ?? []);
    fillList(element("graph-steps", HTMLElement), steps, STEPS_AT_A_TIME, (step) => stepSection(step, fleet));
    setText("no-steps", steps.length > 0 ? "" : report ? "No call was made." : "Each step's time and failed calls.");
    element("graph-notes", HTMLElement).replaceChildren(...(report?.notes ?? []).map((note) => create("li", {}, note)));
    this.showOutdated(false);
  }

  showOutdated(isOutdated: boolean): void {
    element("report-outdated", HTMLElement).hidden = !isOutdated;
  }

  /** Brings a step or an output into view, and tells whether it is listed. */
  reveal(list: "steps" | "outputs", name: string): boolean {
    const sections = element(`graph-${list}`, HTMLElement).querySelectorAll("section");
    const found = [...sections].find(({ ariaLabel }) => ariaLabel === name);
    found?.scrollIntoView({ block: "nearest" });
    found?.animate({ backgroundColor: ["rgb(128 128 255 / 25%)", "transparent"] }, 900);
    return found !== undefined;
  }
}

/** The steps that call or did not end well. The one at fault comes first, and then those with failed calls. */
function listed(steps: StepReport[]): StepReport[] {
  const rank = ({ ending, failed }: StepReport) => (ending === "failed" ? 0 : failed > 0 || ending !== "done" ? 1 : 2);
  return steps.filter((step) => step.methods.length > 0 || step.ending !== "done").sort((a, b) => rank(a) - rank(b));
}

function outputSection({ name, summary, pages, json }: Output): HTMLElement {
  const save = create("button", { type: "button", className: "link", ariaLabel: `Download ${name}` }, "Download");
  save.addEventListener("click", () => download(`${name}.json`, new Blob([json, "\n"])));
  const text = create("pre", { ariaBusy: "true" });
  const heading = create("div", { className: "heading" }, create("h3", {}, name), create("span", {}, summary), save);
  let wanted = 0;
  const showPage = async (page: number) => {
    wanted = page;
    const content = await pages[page]?.text();
    if (page === wanted) Object.assign(text, { textContent: content, ariaBusy: null });
  };
  void showPage(0);
  return create(
    "section",
    { ariaLabel: name },
    heading,
    ...(pages.length > 1 ? [pager(pages.length, showPage)] : []),
    text,
  );
}

function pager(pages: number, showPage: (page: number) => void): HTMLElement {
  const number = create("input", { type: "number", min: "1", max: String(pages), value: "1", ariaLabel: "Page" });
  const turnTo = (page: number) => {
    number.valueAsNumber = Math.min(pages, Math.max(1, Math.trunc(page) || 1));
    showPage(number.valueAsNumber - 1);
  };
  const button = (label: string, step: number) =>
    create("button", { type: "button", className: "link", onclick: () => turnTo(number.valueAsNumber + step) }, label);
  number.addEventListener("change", () => turnTo(number.valueAsNumber));
  return create(
    "div",
    { className: "output-pages" },
    "Page",
    number,
    `of ${count(pages)}`,
    button("Previous", -1),
    button("Next", 1),
  );
}

function stepSection(step: StepReport, fleet: Fleet | undefined): HTMLElement {
  const { name, methods, elapsedMs, failed, failures } = step;
  const section = create(
    "section",
    { ariaLabel: name },
    create(
      "div",
      { className: "heading" },
      create("h3", {}, name),
      create("span", { className: "time" }, duration(elapsedMs)),
    ),
    create(
      "p",
      { className: "note" },
      create("code", {}, methods.join(", ")),
      create("span", { className: "told" }, stepText(step) || "No call"),
    ),
  );
  section.dataset.state = stepState(step);
  if (failures.length === 0) return section;
  const list = create("div", { className: "failures" });
  fillList(list, failures, FAILURES_AT_A_TIME, (call) => failureLine(call, fleet));
  section.append(list);
  if (failures.length < failed)
    section.append(
      create("p", { className: "note" }, `Only the first ${count(failures.length)} failed calls are kept.`),
    );
  return section;
}

function failureLine({ address, status, message }: FailedCall, fleet: Fleet | undefined): HTMLElement {
  const cause = create("span", {}, message);
  if (fleet) void advised(message, fleet).then((text) => cause.replaceChildren(text));
  const line = create("p", {}, create("code", {}, address), " ", create("b", {}, status), " ", cause);
  line.dataset.status = status;
  return line;
}
