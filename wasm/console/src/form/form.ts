import { element, onClick, onFilesDropped, setText, showProblem } from "../dom.js";
import { counted } from "../format.js";
import type { Ending, Fleet, Run } from "../run.js";
import type { Flag, Session } from "../session.js";
import { forgetOldFiles } from "../storage.js";
import * as controls from "./controls.js";
import type { CopiedRun } from "./copied-run.js";
import { watchCopyButtons } from "./copy-buttons.js";
import { engine } from "./engine.js";
import { History, type PastRun } from "./history.js";
import { parseValue } from "./json-text.js";
import { MethodPicker } from "./methods.js";
import { RequestEditor } from "./request-editor.js";
import { RowsFile } from "./rows-file.js";
import { isSchemaFile, SchemaFiles } from "./schema-files.js";
import { showAllowed, showInheritedPolicies } from "./session-notes.js";
import { recallForm, rememberForm } from "./stored-form.js";
import type { Method } from "./worker.js";

const SAVE_DELAY_MS = 200;

/** The side of the page where a batch is put together. */
export class BatchForm {
  readonly #session: Session;
  readonly #request: RequestEditor;
  readonly #methods: MethodPicker;
  readonly #schemaFiles: SchemaFiles;
  readonly #rowsFile: RowsFile;
  readonly #history = new History((run) => this.#restore(run));
  #pendingSave: number | undefined;
  #hasUnstoredFile = false;

  /** `choices` gives the command's flags for what is chosen among the results. */
  constructor(session: Session, choices: () => Flag[]) {
    this.#session = session;
    const stored = recallForm(session);
    controls.setControlValues(stored.controls);
    setWide(stored.isWide);
    const notStored = () => {
      this.#hasUnstoredFile = true;
    };
    const afterSaving = (action: () => void) => () => {
      this.#save();
      action();
    };
    this.#request = new RequestEditor(stored.drafts, stored.method, () => this.#saveSoon());
    this.#rowsFile = new RowsFile(stored.rowsFiles[0], { notStored, changed: afterSaving(() => this.#surveyRows()) });
    this.#schemaFiles = new SchemaFiles(stored.schemaFiles, session.relay?.schemaFiles ?? [], {
      notStored,
      changed: afterSaving(() => this.#methods.refresh()),
    });
    this.#methods = new MethodPicker(stored.method, {
      fleet: () => this.#fleetToAsk(),
      looking: () => this.#request.awaitMethods(),
      picked: (method, isChosen) => this.#picked(method, isChosen),
      described: (types) => this.#request.setTypes(types),
    });
    watchCopyButtons(async () => {
      const run = await this.#describeRun();
      return { ...run, fleet: { ...run.fleet, addresses: run.fleet.addresses.map(controls.withoutPasswords) } };
    }, choices);
    this.#listen();
    showInheritedPolicies(session);
    this.#showAddresses();
    this.#methods.refresh();
    this.#surveyRows();
    void forgetOldFiles([...stored.schemaFiles, ...stored.rowsFiles].map(({ key }) => key));
  }

  /** Throws for a header that is malformed, or that would not be sent. */
  fleet(): Fleet {
    return {
      addresses: controls.typedAddresses(),
      metadata: controls.typedHeaders(this.#session.relay !== undefined),
      descriptorSet: this.#schemaFiles.descriptorSet,
    };
  }

  /** Gives `send` the run that the form describes, and records it. Rejects for whatever in the form cannot be run. */
  async run(signal: AbortSignal, send: (run: Run) => Promise<Ending>): Promise<Ending> {
    setText("spread-note", "");
    const { relay, schemaFiles, repliesStream, ...run } = await unlessAborted(signal, this.#describeRun());
    const file = this.#rowsFile.label?.name;
    const past = { method: run.method, controls: controls.storedValues(), addressCount: run.fleet.addresses.length };
    if (run.options.spread && relay === undefined)
      run.fleet = await unlessAborted(signal, withoutSilentReplicas(run.fleet));
    const record = this.#history.add({ ...past, file, request: file === undefined ? this.#request.text : undefined });
    try {
      const ending = await send(run);
      record(ending.text);
      return ending;
    } catch (thrown) {
      record(signal.aborted ? "Cancelled" : "Failed");
      throw thrown;
    }
  }

  async #describeRun(): Promise<CopiedRun> {
    controls.checkControls();
    const seen = this.#methods.name;
    await this.#schemaFiles.settled;
    if (this.fleet().addresses.length === 0) throw new Error("Addresses: enter at least one");
    const method = await this.#methods.settledMethod(seen);
    const file = await this.#rowsFile.file;
    this.#methods.wanted = method.name;
    this.#request.setMethod(method.name, method.template, true);
    this.#save();

    const { relay } = this.#session;
    const typed = this.#request.text.trimEnd() || "{}";
    const rows = { name: file?.name ?? "the request", requests: file?.bytes ?? typed };
    const spread = element("layout", HTMLSelectElement).value === "spread";
    const policies = controls.policyOptions();
    const isOneStream = method.clientStreaming && (file !== undefined || parseValue(typed)?.kind !== "object");
    if (isOneStream && relay === undefined)
      throw new Error("gRPC-Web carries one request in a call, not a stream of them; use `allcall ui` for this method");
    if (isOneStream && (spread || (policies.repeat ?? 1) > 1))
      throw new Error("a stream of requests goes once to every address; clear Repeat, and send it to every address");
    const pairing = isOneStream ? {} : { spread, cross: !spread };
    return {
      fleet: this.fleet(),
      method: method.name,
      rows,
      options: { ...policies, ...controls.readingOptions(file !== undefined), ...pairing },
      isOneStream,
      expect: element("expect", HTMLInputElement).value.trim() || undefined,
      relay,
      schemaFiles: this.#schemaFiles.labels.map(({ name }) => name),
      repliesStream: method.serverStreaming,
    };
  }

  #listen(): void {
    const on = (id: string, type: string, action: () => void) =>
      element(id, HTMLElement).addEventListener(type, action);
    for (const type of ["input", "change"]) on("batch", type, () => this.#saveSoon());
    on("addresses", "input", () => this.#showAddresses());
    for (const id of ["addresses", "headers"]) on(id, "change", () => this.#methods.refresh());
    for (const id of ["cells", "bytes"]) on(id, "change", () => this.#surveyRows());
    // Enter in a box of the form must not send a half-made request.
    element("batch", HTMLFormElement).addEventListener("keydown", (event) => {
      const isInRequest = event.target instanceof HTMLInputElement && event.target.closest(".field") !== null;
      if (event.key === "Enter" && isInRequest) event.preventDefault();
    });
    onClick("widen", () => {
      setWide(!isWide());
      this.#saveSoon();
    });
    onFilesDropped("calls-view", (files) => {
      const [schemas, rows] = [files.filter(isSchemaFile), files.filter((file) => !isSchemaFile(file))];
      if (schemas.length > 0) this.#schemaFiles.add(schemas);
      if (rows.length > 0) this.#rowsFile.load(rows);
    });
    addEventListener("pagehide", () => this.#pendingSave !== undefined && this.#save());
  }

  async #fleetToAsk(): Promise<Fleet | undefined> {
    await this.#schemaFiles.settled;
    const fleet = this.fleet();
    const hasFiles = fleet.descriptorSet !== undefined || Boolean(this.#session.relay?.schemaFiles.length);
    return hasFiles || fleet.addresses.length > 0 ? fleet : undefined;
  }

  #picked(method: Method, isChosen: boolean): void {
    this.#request.setMethod(method.name, method.template, isChosen);
    const streamNote = this.#session.relay
      ? "The messages below are sent as one stream to each address."
      : "gRPC-Web carries only one message of this stream. For more, use `allcall ui`.";
    setText("stream-note", method.clientStreaming ? streamNote : "");
    this.#surveyRows();
    this.#saveSoon();
  }

  #surveyRows(): void {
    void this.#rowsFile.survey(({ name, bytes }) => {
      const [fleet, method] = [this.fleet(), this.#methods.method?.name];
      if (method === undefined || fleet.addresses.length === 0) return undefined;
      return { fleet, method, rows: { name, requests: bytes }, options: controls.readingOptions(true) };
    });
  }

  #showAddresses(): void {
    const addresses = controls.typedAddresses();
    setText("address-count", counted(addresses.length, "address", "addresses"));
    setText("spread-note", "");
    element("addresses", HTMLTextAreaElement).rows = Math.max(2, Math.min(addresses.length, 5));
    void showAllowed(this.#session, addresses);
  }

  #restore({ method, controls: values, request, file }: PastRun): void {
    controls.setControlValues(values);
    // A value that a script sets fires no event, and the request's form encodes bytes by this one.
    element("bytes", HTMLElement).dispatchEvent(new Event("change"));
    this.#showAddresses();
    if (file === undefined) this.#rowsFile.remove();
    else if (file !== this.#rowsFile.label?.name) this.#rowsFile.askFor(file);
    if (request !== undefined) this.#request.put(method, request);
    this.#methods.want(method);
    const isLost = request === undefined && file === undefined;
    showProblem("batch-problem", isLost ? "That run's request was too long to keep; this is another" : undefined);
    this.#methods.settledMethod(method).catch(() => {
      if (this.#methods.wanted === method)
        showProblem("batch-problem", `That run called ${method}, which is not among the methods now`);
    });
    this.#save();
  }

  #saveSoon(): void {
    this.#pendingSave ??= setTimeout(() => this.#save(), SAVE_DELAY_MS);
  }

  #save(): void {
    clearTimeout(this.#pendingSave);
    this.#pendingSave = undefined;
    const isStored = rememberForm(this.#session, {
      controls: controls.storedValues(),
      method: this.#methods.name,
      drafts: new Map(this.#request.drafts),
      schemaFiles: this.#schemaFiles.labels,
      rowsFiles: this.#rowsFile.label ? [this.#rowsFile.label] : [],
      isWide: isWide(),
    });
    element("storage-note", HTMLElement).hidden = isStored && !this.#hasUnstoredFile;
  }
}

/**
 * A browser cannot tell that a request never left, so the engine does not move it to another replica: it may have run.
 * Replicas that are down are therefore left out before any row is sent. If all are down, each row says so.
 */
async function withoutSilentReplicas(fleet: Fleet): Promise<Fleet> {
  const silent = fleet.addresses.length > 1 ? await engine.silentAddresses(fleet) : [];
  const addresses = fleet.addresses.filter((address) => !silent.includes(address));
  if (silent.length === 0 || addresses.length === 0) return fleet;
  setText("spread-note", `Left out of this run, for giving no answer to a health check: ${silent.join(", ")}`);
  return { ...fleet, addresses };
}

function unlessAborted<Result>(signal: AbortSignal, work: Promise<Result>): Promise<Result> {
  return new Promise((resolve, reject) => {
    signal.addEventListener("abort", () => reject(signal.reason));
    work.then(resolve, reject);
  });
}

function isWide(): boolean {
  return element("calls-view", HTMLElement).classList.contains("wide");
}

function setWide(wide: boolean): void {
  element("calls-view", HTMLElement).classList.toggle("wide", wide);
  setText("widen", wide ? "Narrow" : "Widen");
}
