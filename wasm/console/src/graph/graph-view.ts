import { bytesOf, download, element, onClick, onFilesDropped, onFilesPicked, setText, showProblem } from "../dom.js";
import { createClient, type Graph, type NodeStats, type Tensor, type TensorLike } from "../engine/allcall.js";
import { counted, duration } from "../format.js";
import { messageOf } from "../remedies.js";
import type { Fleet } from "../run.js";
import { RunControls } from "../run-controls.js";
import { drawGraph } from "./drawing.js";
import { topTenGraph } from "./example-graph.js";
import { mainSteps } from "./main-steps.js";

const MOST_OUTPUT_ROWS = 100;
const LONGEST_OUTPUT = 300;
/** Enough for a graph that places its nodes. Those that it does not name cost nothing. */
const DEVICES = 16;

/** Runs the example graph or one from a file, and draws it with each node's time. */
export class GraphView {
  readonly #fleet: () => Fleet;
  /** The graphs' calls carry the headers that the other view has at that moment. */
  readonly #client = () => createClient({ metadata: () => this.#fleet().metadata });
  readonly #inputs = element("graph-inputs", HTMLElement);
  readonly #everyNode = element("every-node", HTMLInputElement);
  #graph: Graph | undefined;
  #stats: NodeStats[] = [];

  constructor(fleet: () => Fleet) {
    this.#fleet = fleet;
    new RunControls("step", (running) => this.#run(running.signal));
    this.#everyNode.addEventListener("change", () => this.#draw(this.#stats));
    onClick("example-graph", () => this.#openExample());
    onFilesPicked("pick-graph", "graph-file", ([file]) => file && this.#openFile(file));
    onFilesDropped("graph-view", ([file]) => file && this.#openFile(file));
    onClick("save-graph", () => this.#graph && download("graph.pb", new Blob([this.#graph.save() as BlobPart])));
  }

  /** The example needs the fleet's schema, so it is only built when someone looks. */
  shown(): void {
    if (this.#graph === undefined) this.#openExample();
  }

  #openExample(): void {
    const values = { query: "green tea", router: "" };
    void this.#open("Router, shards and top ten", values, async () => {
      const { addresses } = this.#fleet();
      values.router = addresses[0] ?? "";
      return topTenGraph(await this.#client(), addresses, { timeoutMs: 5000 });
    });
  }

  #openFile(file: File): void {
    void this.#open(file.name, {}, async () =>
      (await this.#client()).loadGraph(await bytesOf(file), { devices: DEVICES }),
    );
  }

  async #open(title: string, values: Record<string, string>, load: () => Promise<Graph>): Promise<void> {
    showProblem("step-problem");
    try {
      const graph = await load();
      this.#graph = graph;
      this.#inputs.replaceChildren(...graph.inputs.map(({ name, dtype }) => inputField(name, dtype, values[name])));
      setText("graph-title", title);
      setText("step-state", counted(graph.nodes.length, "node"));
      this.#draw([]);
      showOutputs({});
    } catch (thrown) {
      showProblem("step-problem", thrown);
    }
  }

  #draw(stats: NodeStats[]): void {
    this.#stats = stats;
    const all = this.#graph?.nodes ?? [];
    const nodes = this.#everyNode.checked ? all.filter(({ op }) => op !== "Const") : mainSteps(all);
    element("drawing", HTMLElement).replaceChildren(drawGraph(nodes, stats));
  }

  async #run(signal: AbortSignal): Promise<string> {
    const graph = this.#graph;
    if (graph === undefined) throw new Error("open a graph first");
    const filled = [...this.#inputs.querySelectorAll("input")].filter(({ value }) => value !== "");
    const feeds = Object.fromEntries(filled.map((input) => [input.name, feedOf(input)]));
    showOutputs({});
    const began = performance.now();
    const { outputs, stats } = await graph.run(feeds, { signal });
    const elapsed = performance.now() - began;
    this.#draw(stats);
    showOutputs(outputs);
    return `Done in ${duration(elapsed)}`;
  }
}

function inputField(name: string, dtype: string, value: unknown): HTMLElement {
  const input = Object.assign(document.createElement("input"), { name, placeholder: dtype });
  if (typeof value === "string") input.value = value;
  const label = Object.assign(document.createElement("label"), { className: "full" });
  label.append(name, input);
  return label;
}

/** A string needs no quotes, unless it starts as JSON does. */
function feedOf({ name, value, placeholder: dtype }: HTMLInputElement): TensorLike {
  return dtype === "string" && !/^\s*["[{]/.test(value) ? value : (parseJson(value, `\`${name}\``) as TensorLike);
}

/** A column for each output. */
function showOutputs(outputs: Record<string, Tensor>): void {
  const table = element("graph-outputs", HTMLTableElement);
  const columns = Object.values(outputs).map(({ dtype, values, base64 }) => {
    const isBinary = values.some((value) => /[^\P{Cc}\t\r\n]|\uFFFD/u.test(String(value)));
    const shown = ((isBinary && base64) || values).slice(0, MOST_OUTPUT_ROWS);
    const cells = shown.map((value) => String(dtype === "float32" ? Number(Number(value).toPrecision(7)) : value));
    const more = values.length - shown.length;
    return more > 0 ? [...cells, `and ${more} more`] : cells;
  });
  table.replaceChildren();
  const head = table.createTHead().insertRow();
  for (const name of Object.keys(outputs))
    head.append(Object.assign(document.createElement("th"), { textContent: name }));
  const body = table.createTBody();
  for (let at = 0; columns.some((column) => at < column.length); at++) {
    const row = body.insertRow();
    for (const column of columns) row.insertCell().textContent = column[at]?.slice(0, LONGEST_OUTPUT) ?? "";
  }
}

/** A 64-bit integer is kept as its digits, which a tensor accepts and a number would round. */
function parseJson(text: string, name: string): unknown {
  try {
    return JSON.parse(text, (_, value: unknown, context?: { source?: string }) =>
      Number.isInteger(value) && !Number.isSafeInteger(value) ? (context?.source ?? value) : value,
    );
  } catch (thrown) {
    throw new Error(`${name} is not JSON: ${messageOf(thrown)}`);
  }
}
