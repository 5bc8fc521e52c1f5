import { counted } from "../../format.js";
import type { Detail, FileFormat, Filter, Frame, Overview, Sort, TableRow, View, Viewport } from "../frame.js";
import type { Batch } from "./batch.js";
import { Columns } from "./columns.js";
import { barsOf, figuresOf } from "./figures.js";
import { Grouper } from "./grouper.js";
import { Order } from "./order.js";
import { detailOf, fileOf } from "./row-texts.js";
import { isFailure, type Row } from "./rows.js";
import { pauses } from "./slices.js";

/** Makes what the page draws of a batch. It keeps the order, the groups and the selected row between frames. */
export class Frames {
  readonly #batch: Batch;
  readonly #isRelayed: boolean;
  readonly #columns: Columns;
  /** The order on show, and the one that takes its place once it is ready. */
  #order: Order | undefined;
  #nextOrder: Order | undefined;
  #grouper: Grouper | undefined;
  /** The table's rows: sorted, then filtered. */
  #listed: readonly Row[] = [];
  #selected: Row | undefined;
  /** What the last overview was made from, and the cells of the last frame. */
  #last = { state: "", sorted: [] as readonly Row[], isTail: false, columns: [] as string[] };
  #cells = new Map<Row, TableRow>();

  constructor(batch: Batch, isRelayed: boolean) {
    this.#batch = batch;
    this.#isRelayed = isRelayed;
    this.#columns = new Columns(batch);
  }

  frame(view: View, viewport: Viewport): Frame {
    const columns = this.#columns.list(view.columns);
    const order = this.#sort(view.sort);
    const isGrouped = this.#group(view.groupBy);
    const { isRunning, elapsedMs, rows } = this.#batch;
    const state = JSON.stringify([view, isRunning, elapsedMs, rows.version, this.#grouper?.version, isGrouped]);
    const hasChanged = state !== this.#last.state || order.sorted !== this.#last.sorted;
    if (hasChanged) {
      const passes = this.#test(view.filter);
      this.#listed = order.sorted.filter((row) => !row.isRemoved && passes(row));
      const shown = columns.filter(({ isShown }) => isShown).map(({ id }) => id);
      if (JSON.stringify(shown) !== JSON.stringify(this.#last.columns)) this.#cells.clear();
      const isTail = this.#batch.hasStreams && order.sort.column === "time" && !order.sort.isDescending;
      this.#last = { state, sorted: order.sorted, isTail, columns: shown };
    }

    const { length } = this.#listed;
    const wanted = viewport.follows && this.#last.isTail ? length : viewport.first;
    const first = Math.max(0, Math.min(wanted, length - viewport.count));
    const write = this.#columns.writer(this.#last.columns);
    const inView = this.#listed.slice(first, first + viewport.count);
    // A large reply is slow to parse, so its cells are kept. A failure's message may yet get advice.
    const cellsOf = (row: Row) => (row.status === "UNAVAILABLE" ? undefined : this.#cells.get(row)) ?? write(row);
    this.#cells = new Map(inView.map((row) => [row, cellsOf(row)]));
    if (this.#selected?.isRemoved) this.#selected = undefined;
    return {
      first,
      length,
      rows: [...this.#cells.values()],
      selectedId: this.#selected?.id,
      isBusy: !isGrouped || !order.isCurrent || this.#nextOrder !== undefined,
      overview: hasChanged ? { columns, sort: order.sort, ...this.#overview(view, isGrouped) } : undefined,
    };
  }

  /** Selects the row with an id, or the one some steps from the selected row, or none. */
  select(target: { id: number } | { steps: number } | undefined): Detail | undefined {
    const rows = this.#listed;
    if (target !== undefined && "steps" in target) {
      const from = this.#selected === undefined ? -1 : rows.indexOf(this.#selected);
      this.#selected = rows[Math.max(0, Math.min(rows.length - 1, from + target.steps))];
    } else {
      this.#selected = target && rows.find((row) => row.id === target.id);
    }
    const row = this.#selected;
    return row === undefined || row.isRemoved ? undefined : detailOf(this.#batch, row, rows.indexOf(row));
  }

  /** The groups as the command writes them. */
  async groupsFile(format: FileFormat): Promise<File> {
    const { isPartial, store } = this.#batch;
    const pause = pauses();
    while (this.#grouper?.advance() === false && !this.#batch.isRunning) await pause();
    return fileOf("groups", [store.writeGroups(format === "csv")], format, isPartial || this.#batch.isPartial);
  }

  #sort(chosen: Sort | undefined): Order {
    const usual = { column: this.#batch.hasStreams ? "time" : "index", isDescending: false };
    const sort = chosen !== undefined && this.#columns.reader(chosen.column) !== undefined ? chosen : usual;
    const matches = (order?: Order) =>
      order?.sort.column === sort.column && order.sort.isDescending === sort.isDescending;
    const newOrder = () => new Order(this.#batch.rows, sort, this.#columns.reader(sort.column) ?? (() => undefined));
    this.#order ??= newOrder();
    if (!matches(this.#nextOrder)) this.#nextOrder = matches(this.#order) ? undefined : newOrder();
    (this.#nextOrder ?? this.#order).advance();
    if (this.#nextOrder?.isReady) [this.#order, this.#nextOrder] = [this.#nextOrder, undefined];
    return this.#order;
  }

  /** Returns whether the groups are those of all rows. */
  #group(code: string): boolean {
    if (code !== this.#grouper?.code) this.#grouper = code === "" ? undefined : new Grouper(this.#batch, code);
    return this.#grouper?.advance() ?? true;
  }

  #test(filter: Filter | undefined): (row: Row) => boolean {
    if (filter === undefined) return () => true;
    if ("status" in filter) return (row) => row.status === filter.status;
    if ("failures" in filter) {
      return (row) => isFailure(row) && (filter.failures === "all" || row.mayHaveRun === (filter.failures === "sent"));
    }
    const number = this.#grouper?.numberOf(filter.group);
    return (row) => number !== undefined && this.#grouper?.numbers.get(row.id) === number;
  }

  #overview({ filter }: View, isGrouped: boolean): Omit<Overview, "columns" | "sort"> {
    const [batch, grouper] = [this.#batch, this.#grouper];
    const figures = figuresOf(batch);
    const chosen = filter !== undefined && "group" in filter ? grouper?.numberOf(filter.group) : undefined;
    return {
      figures,
      isTail: this.#last.isTail,
      waterfall: barsOf(this.#listed, Math.max(batch.elapsedMs, 1)),
      grouping: grouper && { groups: grouper.groups, chosen, isBehind: !isGrouped, problem: grouper.problem },
      notes: [...this.#waitingNotes(figures.calls - figures.ended), ...batch.notes()],
      isPartial: batch.isPartial,
      canRunAgain: batch.canRunAgain,
    };
  }

  #waitingNotes(unended: number): Overview["notes"] {
    const { isRunning, queuedStreams } = this.#batch;
    if (!isRunning && unended > 0) {
      return [
        {
          message: `The run stopped before ${counted(unended, "call")}: not sent, and without a row`,
          isWarning: false,
        },
      ];
    }
    if (queuedStreams === 0) return [];
    const cause = this.#isRelayed
      ? "the server allows no more at once"
      : "a browser opens only six connections to each server over HTTP/1.1; allcall ui has no such limit";
    return [
      { message: `${counted(queuedStreams, "stream is", "streams are")} waiting, because ${cause}`, isWarning: true },
    ];
  }
}
