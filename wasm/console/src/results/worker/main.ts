// The worker that runs a batch and holds its results, so that neither blocks the page.
import { expose } from "comlink";
import { loadBinding } from "../../engine/allcall.js";
import { messageOf } from "../../remedies.js";
import type { Ending, Run } from "../../run.js";
import { loadSession } from "../../session.js";
import type { Detail, FileFormat, Frame, View, Viewport } from "../frame.js";
import { Batch } from "./batch.js";
import { Frames } from "./frames.js";
import { rowsFile } from "./row-texts.js";

export class ResultsWorker {
  #current: { batch: Batch; frames: Frames } | undefined;
  #running: AbortController | undefined;
  /** Settles once every file that was asked for is written, so that a new run does not take its rows away. */
  #saving: Promise<unknown> = Promise.resolve();

  /** Forgets the batch. It must not be running. */
  clear(): void {
    const store = this.#current?.batch.store;
    void this.#saving.then(() => store?.free());
    this.#current = undefined;
  }

  run(run: Run): Promise<Ending> {
    this.clear();
    return this.#cancellable(async (signal) => {
      const [binding, session] = await Promise.all([loadBinding(), loadSession()]);
      const batch = new Batch(run, binding);
      this.#current = { batch, frames: new Frames(batch, session.relay !== undefined) };
      return batch.runAll(signal);
    });
  }

  runAgain(onlyUnsent: boolean): Promise<Ending> {
    return this.#cancellable((signal) => this.#started().batch.runAgain(onlyUnsent, signal));
  }

  cancel(): void {
    this.#running?.abort();
  }

  /** There is none until a batch has started. */
  frame(view: View, viewport: Viewport): Frame | undefined {
    return this.#current?.batch.calls === undefined ? undefined : this.#current.frames.frame(view, viewport);
  }

  select(target: Parameters<Frames["select"]>[0]): Detail | undefined {
    return this.#current?.frames.select(target);
  }

  file(what: "rows" | "groups", format: FileFormat): Promise<File> {
    const { batch, frames } = this.#started();
    const file = what === "rows" ? rowsFile(batch, format) : frames.groupsFile(format);
    this.#saving = Promise.allSettled([this.#saving, file]).then(() => undefined);
    return file;
  }

  #started(): { batch: Batch; frames: Frames } {
    if (this.#current === undefined) throw new Error("no batch has been run");
    return this.#current;
  }

  /** An error loses its class on the way to the page, so it is worded here. */
  async #cancellable(work: (signal: AbortSignal) => Promise<Ending>): Promise<Ending> {
    this.#running = new AbortController();
    try {
      return await work(this.#running.signal);
    } catch (thrown) {
      throw new Error(messageOf(thrown));
    }
  }
}

expose(new ResultsWorker());
// Loading now spares the first run the wait. If it fails, that run reports why.
loadBinding().catch(() => undefined);
