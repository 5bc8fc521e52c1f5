import { settingsOf } from "../../../../ts/client.js";
import type { Types } from "../../../../ts/full/binding.js";
import { JOB_OPTIONS, jobFields } from "../../../../ts/full/job.js";
import { finish } from "../../../../ts/full/task.js";
import { checked } from "../../../../ts/options.js";
import { stopBy } from "../../../../ts/signals.js";
import { statusOf } from "../../../../ts/status.js";
import { type ClientParts, connect, type JobOptions, type Stop } from "../../engine/allcall.js";
import type { ResultStore, RowSink, StoredRun } from "../../engine/result-store.js";
import { count, counted } from "../../format.js";
import type { Ending, Run } from "../../run.js";
import type { Overview } from "../frame.js";
import { LARGEST_REPLY, MOST_CALLS, MOST_MEBIBYTES, MOST_MESSAGES } from "./limits.js";
import { Rows } from "./rows.js";
import { pauses } from "./slices.js";
import { Wording } from "./wording.js";

const MOST_NOTES = 50;

const ENDINGS: Record<Stop, string> = {
  cancelled: "Cancelled",
  deadline: "Out of time",
  error: "Stopped at an error",
  quorumReached: "Quorum reached",
  quorumLost: "Quorum out of reach",
  tooManyFailures: "Too many failures",
};

/** One press of Run, with the later runs of its failures, and the rows that they have given. */
export class Batch {
  readonly store: ResultStore;
  readonly rows: Rows;
  /** How many calls the whole job has. Unset until its first run has started. */
  calls: number | undefined;
  hasStreams = false;
  /** The calls that were sent and have ended, in all runs. */
  sentCalls = 0;

  readonly #run: Run;
  readonly #wording: Wording;
  readonly #clockStart = Date.now() - performance.now();
  readonly #notes = new Map<string, boolean>();
  #types: Types | undefined;
  #running: { run: StoredRun; began: number } | undefined;
  #earlierMs = 0;
  /** Whether the last run, or any run, stopped before its end. */
  #wasStopped = false;
  #wasEverStopped = false;
  #isInputBroken = false;

  constructor(run: Run, binding: ClientParts["binding"]) {
    this.#run = run;
    this.#wording = new Wording(run.fleet);
    this.store = new binding.ResultStore({ ...run.options, clockStartMs: this.#clockStart }, this.#wording);
    this.rows = new Rows(this.store);
  }

  get isRunning(): boolean {
    return this.#running !== undefined;
  }

  /** The time of all runs, without the pauses between them. */
  get elapsedMs(): number {
    return this.#earlierMs + (this.#running === undefined ? 0 : performance.now() - this.#running.began);
  }

  /** Whether some call was cut short or not made, or some message is no longer held. */
  get isPartial(): boolean {
    if (this.isRunning || this.#isInputBroken || this.rows.droppedMessages > 0) return true;
    if (this.#wasStopped && this.#succeeded() !== this.calls) return true;
    return this.#wasEverStopped && this.rows.outcomes.some((row) => row?.status === "CANCELLED");
  }

  get canRunAgain(): boolean {
    return !this.isRunning && !this.rows.isFull && this.#succeeded() < (this.calls ?? 0);
  }

  get queuedStreams(): number {
    return this.#running?.run.queuedStreams() ?? 0;
  }

  /** The job's own notes, and those about the limits that it has met. */
  notes(): Overview["notes"] {
    this.#takeNotes();
    const notes = [...this.#notes].map(([message, isWarning]) => ({ message, isWarning }));
    const warn = (message: string) => notes.push({ message, isWarning: true });
    const { droppedMessages, isFull } = this.rows;
    const instead = "use the allcall command to keep them all";
    if (isFull) warn(`The results fill the ${MOST_MEBIBYTES} MiB that the console holds; ${instead}`);
    if (droppedMessages > 0) {
      const most = `${count(MOST_MESSAGES)} messages or ${MOST_MEBIBYTES} MiB`;
      warn(`The oldest ${counted(droppedMessages, "message")} had to go, since the console holds ${most}; ${instead}`);
    }
    return notes;
  }

  /** Makes every call. Rejects if the job cannot start, or after its rows if its input is broken. */
  runAll(signal: AbortSignal): Promise<Ending> {
    return this.#connected(signal, async (client) => {
      const { repeat = 1 } = this.#run.options;
      // The calls are counted on one copy of the input, since a huge `repeat` would take hours to go through.
      const once = await this.#start(client, { signal, repeat: Math.min(repeat, 1) });
      const calls = once.outline().calls * repeat;
      if (calls > MOST_CALLS) {
        once.free();
        throw new Error(
          `that is ${count(calls)} calls, and the console holds ${count(MOST_CALLS)}; use the allcall command`,
        );
      }
      if (repeat === 1 || calls === 0) return once;
      once.free();
      return this.#start(client, { signal });
    });
  }

  /** Makes the calls that have not succeeded again, or only those that were never sent. */
  runAgain(onlyUnsent: boolean, signal: AbortSignal): Promise<Ending> {
    const done = this.rows.outcomes.flatMap((row) =>
      row !== undefined && (row.status === "OK" || (onlyUnsent && row.mayHaveRun)) ? [row.index] : [],
    );
    // The calls that are done would count towards a quorum, which could then stop this run before it began.
    return this.#connected(signal, (client) => this.#start(client, { signal, quorum: undefined }, done));
  }

  /** Each run has a client of its own, with the schema that is loaded by then. */
  async #connected(signal: AbortSignal, start: (client: ClientParts) => Promise<StoredRun>): Promise<Ending> {
    const client = await connect({ descriptorSet: this.#run.fleet.descriptorSet });
    try {
      const ending = await this.#read(await start(client), signal);
      if (!signal.aborted) await this.#wording.settled();
      return ending;
    } finally {
      client.connections.free();
    }
  }

  async #start(
    { binding, connections, defaults }: ClientParts,
    own: JobOptions,
    done: number[] = [],
  ): Promise<StoredRun> {
    const { fleet, method, rows, options, expect, isOneStream } = this.#run;
    const fixed = { metadata: fleet.metadata, ordered: false, copyInput: true, defaultValues: true };
    const all = checked({ maxReplySize: LARGEST_REPLY, ...options, ...fixed, ...own }, JOB_OPTIONS);
    const settings = settingsOf(defaults, all);
    const fields = jobFields({ ...rows, address: fleet.addresses, method }, settings);
    this.#types ??= new binding.Types(defaults);
    const expectation = expect?.trim() || undefined;
    const task = this.store.start(
      connections,
      this.#types,
      { ...fields, expectation, isOneStream },
      Uint32Array.from(done),
    );
    return finish(task, settings);
  }

  async #read(run: StoredRun, signal: AbortSignal): Promise<Ending> {
    const { calls, hasStreams } = run.outline();
    this.calls ??= calls;
    this.hasStreams ||= hasStreams;
    this.#running = { run, began: performance.now() };
    this.rows.beginRun();
    this.#wording.forget();
    const sink = this.#sink(this.#earlierMs - this.#running.began);
    const [stopListening, pause] = [stopBy({ signals: [signal] }, run), pauses()];
    try {
      while (await run.next(sink)) {
        this.rows.trim();
        if (this.rows.isFull) run.cancel();
        await pause();
      }
      return this.#ending(run.stopped());
    } catch (thrown) {
      this.#isInputBroken = true;
      throw thrown;
    } finally {
      stopListening();
      this.#takeNotes();
      this.#wasStopped = run.stopped() !== undefined;
      this.#wasEverStopped ||= this.#wasStopped;
      this.#earlierMs = this.elapsedMs;
      this.#running = undefined;
      run.free();
    }
  }

  /** `offset` takes a time of the engine's clock to the waterfall's. */
  #sink(offset: number): RowSink {
    return {
      stored: (id, index, line, address, seq, code, wasSent, elapsedMs, timeMs, bytes) => {
        const status = code === undefined ? "MESSAGE" : statusOf(code);
        const [end, time] = [timeMs + offset, timeMs + this.#clockStart];
        const place = { start: end - elapsedMs, end, time };
        this.rows.add({
          id,
          index,
          line,
          address,
          seq,
          status,
          wasSent,
          mayHaveRun: wasSent,
          ...place,
          bytes,
          isRemoved: false,
        });
        if (status === "UNAVAILABLE") this.#wording.probe(this.store.message(id) ?? "");
        if (wasSent && code !== undefined) this.sentCalls++;
      },
    };
  }

  #ending(stop: Stop | undefined): Ending {
    const [succeeded, calls] = [this.#succeeded(), this.calls ?? 0];
    const how = stop === undefined ? "Done" : this.rows.isFull ? `Stopped at ${MOST_MEBIBYTES} MiB` : ENDINGS[stop];
    return {
      text: `${how}: ${count(succeeded)} of ${counted(calls, "call")} succeeded`,
      succeeded,
      failed: calls - succeeded,
    };
  }

  #succeeded(): number {
    return this.rows.outcomes.reduce((sum, row) => sum + Number(row?.status === "OK"), 0);
  }

  #takeNotes(): void {
    for (const { problem, hint, isWarning } of this.#running?.run.takeNotes() ?? []) {
      if (this.#notes.size < MOST_NOTES) this.#notes.set(this.#wording.message(problem, hint), isWarning);
    }
  }
}
