import example from "../../../../native/cli/src/demo/search.yaml?raw";
import {
  bytesOf,
  create,
  download,
  element,
  onClick,
  onFilesDropped,
  onFilesPicked,
  setText,
  showProblem,
} from "../dom.js";
import { counted, duration } from "../format.js";
import { advised } from "../reach.js";
import { messageOf } from "../remedies.js";
import type { Fleet } from "../run.js";
import { RunControls } from "../run-controls.js";
import { newFileKey, recallFile, rememberFile } from "../storage.js";
import { type Draft, EarlierDrafts, newDraft, recallDraft, rememberDraft } from "./drafts.js";
import { Drawing } from "./drawing.js";
import { Editor } from "./editor.js";
import * as engine from "./engine.js";
import type { Outline, PictureNode, Problem, Report, Source } from "./model.js";
import { ReportView } from "./report-view.js";
import { RunFields } from "./run-fields.js";

/** The text is checked once typing has paused for this long. */
const PAUSE_MS = 150;
/** The core's limit for a flow. A longer text is slow to put in the editor. */
const LONGEST_FLOW = 1 << 20;

/** What is open. */
interface Opened {
  draft: Draft;
  /** A GraphDef's. Undefined for a flow, and for a GraphDef that is no longer stored. */
  bytes: Uint8Array | undefined;
  /** The latest that was free of errors. */
  outline?: Outline;
  lastRun?: { source: Source; report: Report };
}

/** Edits, runs and draws a flow, or runs and draws a GraphDef. */
export class GraphView {
  readonly #fleet: () => Fleet;
  readonly #editor = new Editor(() => this.#edited());
  readonly #fields = new RunFields(() => this.#typed());
  readonly #drawing = new Drawing((node) => this.#goTo(node));
  readonly #report = new ReportView();
  readonly #earlier = new EarlierDrafts();
  /** The GraphDefs that storage refused, by their keys. */
  readonly #unstoredFiles = new Map<string, Uint8Array>();
  #opened: Opened | undefined;
  /** The openings that were asked for, which go one at a time. A run waits for them. */
  #opening: Promise<void> | undefined;
  #running: AbortController | undefined;
  #pause: ReturnType<typeof setTimeout> | undefined;

  constructor(fleet: () => Fleet) {
    this.#fleet = fleet;
    new RunControls("step", (running) => this.#run(running));
    onClick("example-graph", () => this.#whenFree(() => this.#open(exampleDraft())));
    onFilesPicked("pick-graph", "graph-file", (files) => this.#whenFree(() => this.#openFiles(files)));
    onFilesDropped("graph-view", (files) => this.#whenFree(() => this.#openFiles(files)));
    onClick("save-graph", () => this.#save());
    element("earlier-graphs", HTMLElement).addEventListener("toggle", () => this.#listEarlier());
  }

  /** The engine is only loaded when someone looks. */
  shown(): void {
    if (this.#opening === undefined) this.#whenFree(() => this.#open(recallDraft() ?? exampleDraft()));
    else if (this.#opened?.outline) this.#showFields(this.#opened.draft, this.#opened.outline);
  }

  #whenFree(open: () => Promise<void>): void {
    this.#opening = (this.#opening ?? Promise.resolve())
      .then(() => showProblem("open-problem"))
      .then(open)
      .catch((thrown) => {
        const kept = this.#opened ? ` ${this.#opened.draft.name} is still open.` : "";
        showProblem("open-problem", `${messageOf(thrown).replace(/\.?$/, ".")}${kept}`);
      });
  }

  /** A flow with an error opens, so that it can be mended. Any other fault leaves what is open as it is. */
  async #openFiles(files: File[]): Promise<void> {
    const [file] = files;
    if (file === undefined || files.length > 1)
      throw new Error(`Drop one file at a time. None of these was opened: ${files.map(({ name }) => name).join(", ")}`);
    // A run that never ends would keep the engine from reading the file.
    this.#running?.abort();
    const source = await engine.read(file.name, await bytesOf(file));
    if (typeof source === "string" && source.length <= LONGEST_FLOW)
      return this.#open(newDraft(file.name, { text: source }));
    const checked = await engine.check(source);
    if ("problem" in checked) throw new Error(`cannot open ${file.name}: ${checked.problem.message}`);
    if (typeof source === "string") return this.#open(newDraft(file.name, { text: source }));
    const fileKey = newFileKey();
    if (!(await rememberFile(fileKey, source))) this.#unstoredFiles.set(fileKey, source);
    return this.#open(newDraft(file.name, { fileKey }), { bytes: source, outline: checked.outline });
  }

  /** `checked` is for a GraphDef that the engine has just taken. */
  async #open(draft: Draft, checked?: { bytes: Uint8Array; outline: Outline }): Promise<void> {
    const { fileKey } = draft;
    const bytes =
      checked?.bytes ?? this.#unstoredFiles.get(fileKey) ?? (fileKey ? await recallFile(fileKey) : undefined);
    this.#earlier.swap(this.#opened?.draft, draft);
    const opened: Opened = { draft, bytes };
    this.#opened = opened;
    this.#running?.abort();
    setText("graph-title", draft.name);
    setText("graph-description", "");
    setText("step-state", "");
    showProblem("step-problem");
    this.#editor.show(fileKey ? undefined : draft.text);
    this.#fields.clear();
    this.#drawing.clear();
    this.#report.show();
    this.#listEarlier();
    this.#store();
    if (checked) this.#showOutline(opened, checked.outline);
    else await this.#check(opened);
  }

  #edited(): void {
    const opened = this.#opened;
    if (opened === undefined) return;
    opened.draft.text = this.#editor.text;
    this.#typed();
    this.#showRun(opened);
    clearTimeout(this.#pause);
    this.#pause = setTimeout(() => this.#check(opened), PAUSE_MS);
  }

  #typed(): void {
    if (this.#opened) this.#opened.draft.typedAt = Date.now();
    this.#store();
  }

  #store(): void {
    const draft = this.#opened?.draft;
    const isStored = draft === undefined || (rememberDraft(draft) && !this.#unstoredFiles.has(draft.fileKey));
    element("graph-unstored", HTMLElement).hidden = isStored && this.#earlier.areStored;
  }

  /** Shows the outline or the error of what is open, unless that changes meanwhile. Gives the error. */
  async #check(opened: Opened): Promise<Problem | undefined> {
    clearTimeout(this.#pause);
    const source = sourceOf(opened);
    const checked =
      source === undefined
        ? { problem: { message: `this browser no longer has ${opened.draft.name}; open it again` } }
        : await engine.check(source).catch((thrown) => ({ problem: { message: messageOf(thrown) } }));
    const problem = "problem" in checked ? checked.problem : undefined;
    if (opened !== this.#opened || source !== sourceOf(opened)) return problem;
    this.#editor.showProblem(problem);
    if ("outline" in checked) this.#showOutline(opened, checked.outline);
    this.#drawing.showOutdated(problem !== undefined);
    return problem;
  }

  #showOutline(opened: Opened, outline: Outline): void {
    const isSame = JSON.stringify(outline) === JSON.stringify(opened.outline);
    opened.outline = outline;
    for (const { name, isSecret } of outline.inputs) if (isSecret) opened.draft.secrets.add(name);
    this.#store();
    setText("graph-description", outline.description);
    this.#showFields(opened.draft, outline);
    if (!isSame) this.#drawing.show(outline);
  }

  #showFields(draft: Draft, outline: Outline): void {
    const suggested = new Map<string, string>();
    try {
      if (draft.isExample) suggested.set("router", this.#fleet().addresses[0] ?? "");
    } catch {
      // The other view's fields have an error, which a run reports.
    }
    this.#fields.show(draft, outline, suggested);
  }

  /** The times of a run belong to the text that ran. Its outputs stay, to be read while the text is changed. */
  #showRun(opened: Opened): void {
    const isCurrent = opened.lastRun?.source === sourceOf(opened);
    this.#drawing.showRun(isCurrent ? opened.lastRun?.report : undefined);
    this.#report.showOutdated(opened.lastRun !== undefined && !isCurrent);
  }

  async #run(running: AbortController): Promise<string> {
    await this.#opening;
    const opened = this.#opened;
    if (opened === undefined) throw new Error("open a flow or a graph first");
    this.#running = running;
    setText("step-state", "Running…");
    showProblem("open-problem");
    delete opened.lastRun;
    this.#report.show();
    this.#showRun(opened);
    try {
      return await this.#runOpened(opened, running.signal);
    } catch (thrown) {
      if (opened === this.#opened) throw thrown;
      return "";
    }
  }

  async #runOpened(opened: Opened, signal: AbortSignal): Promise<string> {
    const source = sourceOf(opened);
    // Checking a GraphDef again would empty its variables.
    const fault = opened.bytes && opened.outline ? undefined : await this.#check(opened);
    if (fault !== undefined || source === undefined) throw errorOf(fault ?? { message: "nothing is open" });
    const request = { ...this.#fields.request(), fleet: this.#fleet() };
    if (request.fetches.length + request.targets.length === 0)
      throw new Error("nothing would run; tick one of the Fetches and targets");

    const report = await engine.run(source, request, signal);
    if (opened !== this.#opened) return "";
    opened.lastRun = { source, report };
    this.#report.show(report, request.fleet);
    this.#showRun(opened);
    element("graph-result", HTMLElement).scrollIntoView({ block: "nearest" });
    const { problem, steps, elapsedMs } = report;
    if (problem?.line !== undefined && source === sourceOf(opened)) this.#editor.showProblem(problem);
    if (problem !== undefined) throw errorOf({ ...problem, message: await advised(problem.message, request.fleet) });
    const failed = steps.reduce((sum, step) => sum + step.failed, 0);
    return `Done in ${duration(elapsedMs)}${failed > 0 ? `, with ${counted(failed, "failed call")}` : ""}`;
  }

  /** A node leads to what it did, or before a run to its line. */
  #goTo({ kind, name, line }: PictureNode): void {
    const isListed = kind !== "input" && this.#report.reveal(kind === "output" ? "outputs" : "steps", name);
    if (!isListed && line !== undefined) this.#editor.goTo(line);
  }

  #save(): void {
    const source = this.#opened && sourceOf(this.#opened);
    if (this.#opened && source !== undefined) download(this.#opened.draft.name, new Blob([source as BlobPart]));
  }

  #listEarlier(): void {
    const drafts = this.#earlier.all;
    const items = drafts.map((draft) => {
      const onclick = () => this.#whenFree(() => this.#open(draft));
      const when = new Date(draft.typedAt).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
      return create("li", {}, create("button", { type: "button", className: "link", onclick }, draft.name), ` ${when}`);
    });
    element("earlier-graphs", HTMLElement).hidden = drafts.length === 0;
    setText("earlier-count", `(${drafts.length})`);
    element("earlier-list", HTMLElement).replaceChildren(...items);
  }
}

function exampleDraft(): Draft {
  return newDraft("search.yaml", { text: example, isExample: true });
}

function sourceOf({ draft, bytes }: Opened): Source | undefined {
  return draft.fileKey ? bytes : draft.text;
}

function errorOf({ line, message }: Problem): Error {
  return new Error(line === undefined ? message : `Line ${line}: ${message}`);
}
