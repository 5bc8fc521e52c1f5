import { create, element, onFilesPicked, showProblem } from "../dom.js";
import { messageOf } from "../remedies.js";
import { rememberFile } from "../storage.js";
import { engine } from "./engine.js";
import { type FileEvents, type FileLabel, type LoadedFile, readFile, restoreFile } from "./loaded-file.js";

type SchemaFile = LoadedFile & { package: string };

/** Whether a dropped file is a schema, rather than rows. */
export function isSchemaFile({ name }: File): boolean {
  return /\.(proto|protoset|binpb|pb|desc|fds)$/i.test(name);
}

/** The `.proto` files and descriptor sets that are loaded in the page, listed below those of `allcall ui`. */
export class SchemaFiles {
  /** All of the page's files as one set. */
  descriptorSet: Uint8Array | undefined;
  /** Settles once every change so far has been made. Changes go one at a time. */
  settled: Promise<void> = Promise.resolve();
  labels: FileLabel[];

  readonly #ofRelay: string[];
  readonly #events: FileEvents;
  #files: SchemaFile[] = [];

  constructor(stored: FileLabel[], ofRelay: string[], events: FileEvents) {
    this.labels = stored;
    this.#ofRelay = ofRelay;
    this.#events = events;
    onFilesPicked("pick-schema", "schema-file", (files) => this.add(files));
    this.#list();
    if (stored.length > 0) this.#change(() => this.#restore(stored));
  }

  /** A file replaces one of the same name and package. If any is refused, nothing changes. */
  add(picked: File[]): void {
    this.#change(async () => {
      try {
        const added = await withPackages(await Promise.all(picked.map(readFile)));
        const isReplaced = (old: SchemaFile) =>
          added.some((one) => one.name === old.name && one.package === old.package);
        await this.#use([...this.#files.filter((old) => !isReplaced(old)), ...added], added);
      } catch (thrown) {
        const outcome = this.#files.length > 0 ? "The files below are as they were." : "No file was loaded.";
        throw new Error(`${messageOf(thrown)}. ${outcome}`);
      }
    });
  }

  async #restore(stored: FileLabel[]): Promise<void> {
    const outcomes = await Promise.allSettled(stored.map(restoreFile));
    const found = outcomes.flatMap((outcome) => (outcome.status === "fulfilled" ? [outcome.value] : []));
    await this.#use(await withPackages(found)).catch(async (thrown) => {
      await this.#use([]);
      throw thrown;
    });
    for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
  }

  #change(work: () => Promise<void>): void {
    this.settled = this.settled.then(work).then(
      () => showProblem("schema-problem"),
      (thrown) => showProblem("schema-problem", thrown),
    );
  }

  async #use(files: SchemaFile[], added: SchemaFile[] = []): Promise<void> {
    const descriptorSet = files.length === 0 ? undefined : await engine.compile(files);
    const stored = await Promise.all(added.map(({ key, bytes }) => rememberFile(key, bytes)));
    if (stored.includes(false)) this.#events.notStored();
    [this.#files, this.descriptorSet] = [files, descriptorSet];
    this.labels = files.map(({ name, key }) => ({ name, key }));
    this.#list();
    this.#events.changed();
  }

  #list(): void {
    const fixed = this.#ofRelay.map((name) => create("li", { title: "Given to allcall ui" }, create("span", {}, name)));
    const own = this.#files.map((file) => {
      const onclick = () => {
        this.#change(() => this.#use(this.#files.filter((other) => other !== file)));
        element("pick-schema", HTMLElement).focus();
      };
      const remove = create(
        "button",
        { type: "button", className: "icon", ariaLabel: `Remove ${file.name}`, onclick },
        "×",
      );
      return create("li", { title: file.package }, create("span", {}, file.name), remove);
    });
    element("schema-files", HTMLElement).replaceChildren(...fixed, ...own);
  }
}

function withPackages(files: LoadedFile[]): Promise<SchemaFile[]> {
  return Promise.all(files.map(async (file) => ({ ...file, package: await engine.packageOf(file) })));
}
