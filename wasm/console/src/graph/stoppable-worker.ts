import { type Remote, wrap } from "comlink";

/** A worker that starts when it is first needed, and can be ended in the middle of its work. */
export class StoppableWorker<Api> {
  readonly #start: () => Worker;
  readonly #waiting = new Set<(reason: Error) => void>();
  #current: { worker: Worker; api: Remote<Api> } | undefined;

  constructor(start: () => Worker) {
    this.#start = start;
  }

  get isBusy(): boolean {
    return this.#waiting.size > 0;
  }

  /** Rejects if the worker is stopped first, or cannot start. */
  ask<Result>(question: (api: Remote<Api>) => Promise<Result>): Promise<Result> {
    if (this.#current === undefined) {
      const worker = this.#start();
      worker.addEventListener("error", () => this.stop("the page's worker failed; reload the page"));
      this.#current = { worker, api: wrap<Api>(worker) };
    }
    const { api } = this.#current;
    return new Promise((resolve, reject) => {
      this.#waiting.add(reject);
      question(api)
        .then(resolve, reject)
        .finally(() => this.#waiting.delete(reject));
    });
  }

  /** The next question starts a new worker. */
  stop(reason: string): void {
    this.#current?.worker.terminate();
    this.#current = undefined;
    for (const reject of this.#waiting) reject(new Error(reason));
    this.#waiting.clear();
  }
}
