import { create, element, onClick, onFilesPicked, setText, showProblem } from "../dom.js";
import type { Note } from "../engine/allcall.js";
import { counted } from "../format.js";
import { messageOf, REMEDIES } from "../remedies.js";
import type { Run } from "../run.js";
import { forgetFile, rememberFile } from "../storage.js";
import { engine } from "./engine.js";
import { type FileEvents, type FileLabel, type LoadedFile, readFile, restoreFile } from "./loaded-file.js";

/** The file that stands in for the typed request. */
export class RowsFile {
  /** What the page shows. If the file was refused, it has a label and no bytes, and nothing can be run. */
  label: FileLabel | undefined;

  readonly #events: FileEvents;
  #file: Promise<LoadedFile> | undefined;
  #surveys = 0;

  constructor(stored: FileLabel | undefined, events: FileEvents) {
    this.#events = events;
    onFilesPicked("pick-rows", "rows-file", (files) => this.load(files));
    onClick("forget-rows", () => {
      this.remove();
      element("request", HTMLElement).focus();
    });
    onClick("ignore-columns", () => {
      element("ignoreUnknownColumns", HTMLInputElement).click();
      element("ignoreUnknownColumns", HTMLInputElement).focus();
    });
    if (stored !== undefined) this.#show(stored, restoreFile(stored));
  }

  /** Undefined if there is no file. It rejects for one that was refused. */
  get file(): Promise<LoadedFile> | undefined {
    return this.#file;
  }

  /** Takes the place of the earlier file even if it is refused, so that Run cannot send that one in its stead. */
  load(files: File[]): void {
    const label = { name: files.map(({ name }) => name).join(", "), key: "" };
    this.#replace(label, this.#read(files, label));
  }

  /** Shows that a file is wanted which the page does not have. */
  askFor(name: string): void {
    this.#replace({ name, key: "" }, Promise.reject(new Error(`the history keeps no files; load ${name} again`)));
  }

  remove(): void {
    this.#replace(undefined, undefined);
  }

  /** Shows how many rows the file has, and what is wrong or doubtful in it, before anything is sent. */
  async survey(runOf: (file: LoadedFile) => Run | undefined): Promise<void> {
    const survey = ++this.#surveys;
    showSurvey("", []);
    try {
      const file = await this.#file;
      const run = file && runOf(file);
      if (run === undefined || survey !== this.#surveys) return;
      const { rows, notes } = await engine.survey(run);
      if (survey === this.#surveys) showSurvey(counted(rows, "row"), notes);
    } catch (thrown) {
      if (survey === this.#surveys) showSurvey("", [], thrown);
    }
  }

  async #read([first, ...others]: File[], label: FileLabel): Promise<LoadedFile> {
    if (first === undefined || others.length > 0) throw new Error("a run takes one file of rows; load one of these");
    const file = await readFile(first);
    if (!(await rememberFile(file.key, file.bytes))) this.#events.notStored();
    label.key = file.key;
    if (label === this.label) this.#events.changed();
    else void forgetFile(file.key);
    return file;
  }

  #replace(label: FileLabel | undefined, file: Promise<LoadedFile> | undefined): void {
    this.#show(label, file);
    this.#events.changed();
  }

  #show(label: FileLabel | undefined, file: Promise<LoadedFile> | undefined): void {
    [this.label, this.#file] = [label, file];
    // Whoever needs the file awaits it, and shows why it was refused.
    file?.catch(() => {});
    setText("rows-name", label?.name ?? "");
    for (const id of ["typed", "template"]) element(id, HTMLElement).hidden = label !== undefined;
    element("loaded", HTMLElement).hidden = label === undefined;
  }
}

function showSurvey(rows: string, notes: readonly Note[], thrown?: unknown): void {
  const items = notes.map(({ message, isWarning }) => create("li", { className: isWarning ? "warning" : "" }, message));
  element("notes", HTMLElement).replaceChildren(...items);
  setText("rows-count", rows);
  showProblem("rows-problem", thrown);
  const hasUnknownColumn = thrown !== undefined && messageOf(thrown).endsWith(REMEDIES.ignoreUnknownColumns);
  element("ignore-columns", HTMLElement).hidden = !hasUnknownColumn;
}
