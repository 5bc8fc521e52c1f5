import { create, element } from "../dom.js";
import { duration } from "../format.js";
import { messageOf } from "../remedies.js";
import { layOut } from "./layout.js";
import type { Layout, Point, Size } from "./layout-worker.js";
import type { Outline, Picture, PictureNode, Report, StepReport } from "./model.js";
import { stepState, stepText } from "./step-text.js";
import { Zoom } from "./zoom.js";

/** Labels are in a font whose letters all have about this width. */
const LETTER_WIDTH = 6.7;
const TIME_WIDTH = 62;
const LONGEST_LABEL = 36;
const NODES_IN_A_FRAME = 100;

/** The picture of a flow or a GraphDef, with what the last run did at each node. */
export class Drawing {
  readonly #box = element("drawing", HTMLElement);
  readonly #everyNode = element("every-node", HTMLInputElement);
  readonly #zoom = new Zoom(this.#box);
  readonly #isNarrow = matchMedia("(width < 600px)");
  readonly #picked: (node: PictureNode) => void;
  #outline: Outline | undefined;
  #report: Report | undefined;
  #drawn: { node: PictureNode; group: SVGElement }[] = [];
  /** Counts the pictures, so that a layout that comes late is dropped. */
  #turn = 0;
  #nextFill = 0;

  constructor(picked: (node: PictureNode) => void) {
    this.#picked = picked;
    this.#everyNode.addEventListener("change", () => this.#draw());
    this.#isNarrow.addEventListener("change", () => this.#draw());
  }

  /** Forgets the graph, its run and the zoom. */
  clear(): void {
    this.#report = undefined;
    this.#everyNode.checked = false;
    this.#zoom.fit();
    this.showOutdated(false);
    this.show(undefined);
  }

  show(outline: Outline | undefined): void {
    this.#outline = outline;
    element("every-node-label", HTMLElement).hidden = outline?.fullPicture === undefined;
    void this.#draw();
  }

  /** Fades the picture, while the text has an error. */
  showOutdated(isOutdated: boolean): void {
    this.#box.classList.toggle("outdated", isOutdated);
  }

  /** Nothing is laid out again, unless the node at fault is one that was left out. */
  showRun(report: Report | undefined): void {
    if (report === this.#report) return;
    this.#report = report;
    const fault = report?.steps.find(({ ending }) => ending === "failed");
    const hasFault = (picture?: Picture) =>
      fault !== undefined && picture?.nodes.some(({ step }) => step === fault.name);
    if (!this.#everyNode.checked && hasFault(this.#outline?.fullPicture) && !hasFault(this.#outline?.picture)) {
      this.#everyNode.checked = true;
      void this.#draw();
    }
    this.#fillNodes();
  }

  async #draw(): Promise<void> {
    const turn = ++this.#turn;
    const picture = (this.#everyNode.checked && this.#outline?.fullPicture) || this.#outline?.picture;
    if (picture === undefined || picture.nodes.length === 0)
      return this.#say(picture?.refusal === undefined ? "" : `${picture.refusal} It still runs.`);
    if (this.#drawn.length === 0 || picture.nodes.length > 50) this.#say("Laying out…");
    this.#box.ariaBusy = "true";
    try {
      const layout = await layOut({
        sizes: picture.nodes.map(sizeOf),
        edges: picture.edges.map(([from, to]) => [from, to]),
        direction: this.#isNarrow.matches ? "TB" : "LR",
      });
      if (turn === this.#turn) this.#place(picture, layout);
    } catch (thrown) {
      if (turn === this.#turn) this.#say(`${messageOf(thrown)} It still runs.`);
    } finally {
      if (turn === this.#turn) this.#box.ariaBusy = null;
    }
  }

  #say(text: string): void {
    this.#drawn = [];
    this.#box.ariaBusy = null;
    this.#box.replaceChildren(create("p", { className: "note", role: "status" }, text));
    this.#zoom.show(undefined);
  }

  #place({ nodes, edges }: Picture, layout: Layout): void {
    this.#drawn = nodes.map((node, at) => {
      const [{ x = 0, y = 0 } = {}, { width, height }] = [layout.centres[at], sizeOf(node)];
      const transform = `translate(${x - width / 2} ${y - height / 2})`;
      const group = shape("g", { class: `node ${node.kind}`, role: "listitem", "data-name": node.name, transform });
      group.addEventListener("click", () => this.#picked(node));
      return { node, group };
    });
    this.#fillNodes();
    const head = { id: "arrow", viewBox: "0 0 6 6", refX: 6, refY: 3, markerWidth: 5, markerHeight: 5, orient: "auto" };
    const paths = layout.paths.map((points, at) =>
      shape("path", { class: edges[at]?.[2] ? "edge order" : "edge", d: curve(points), "marker-end": "url(#arrow)" }),
    );
    const svg = shape(
      "svg",
      { viewBox: `${layout.x} ${layout.y} ${layout.width} ${layout.height}`, role: "list", "aria-label": "Nodes" },
      shape("marker", head, shape("path", { d: "M0 0L6 3L0 6z" })),
      ...paths,
      ...this.#drawn.map(({ group }) => group),
    );
    this.#zoom.show({ svg, size: layout });
    this.#box.replaceChildren(svg);
  }

  /** A few in each frame, since laying out their text is slow. */
  #fillNodes(first = 0): void {
    cancelAnimationFrame(this.#nextFill);
    const end = first + NODES_IN_A_FRAME;
    if (end < this.#drawn.length) this.#nextFill = requestAnimationFrame(() => this.#fillNodes(end));
    const steps = new Map(this.#report?.steps.map((step) => [step.name, step]));
    const stepOf = ({ step }: PictureNode) => (step === undefined ? undefined : steps.get(step));
    const longest = Math.max(0.001, ...this.#drawn.map(({ node }) => stepOf(node)?.elapsedMs ?? 0));
    for (const { node, group } of this.#drawn.slice(first, end)) {
      const step = stepOf(node);
      const isFailedOutput = node.kind === "output" && node.name === this.#report?.failedOutput;
      const wasSkipped = this.#report !== undefined && node.step !== undefined && node.kind !== "input";
      const state = step ? stepState(step) : isFailedOutput ? "failed" : wasSkipped ? "skipped" : "";
      const label = step?.methods.length && node.kind === "call" ? step.methods.join(", ") : node.label;
      const told = step ? stepText(step) : isFailedOutput ? "Failed" : wasSkipped ? "Not run" : "";
      const whole = [node.name, label, step && duration(step.elapsedMs), told].filter(Boolean).join(", ");
      group.dataset.state = state;
      group.ariaLabel = whole;
      group.replaceChildren(shape("title", {}, whole), ...partsOf(node, label, told, step, longest));
    }
  }
}

/** It does not depend on a run, so that one layout serves them all. */
function sizeOf({ kind, name, label }: PictureNode): Size {
  const widthOf = (text: string) => Math.ceil(Math.min(text.length, LONGEST_LABEL) * LETTER_WIDTH) + 22;
  if (label === "") return { width: Math.max(56, widthOf(name) + 6), height: 30 };
  const width = Math.max(widthOf(name) + TIME_WIDTH, widthOf(label));
  return kind === "call" ? { width: Math.max(width, 216), height: 64 } : { width, height: 44 };
}

function partsOf(node: PictureNode, label: string, told: string, step: StepReport | undefined, longest: number) {
  const { width, height } = sizeOf(node);
  const text = (kind: string, x: number, y: number, content: string, room = width - 20) =>
    shape("text", { class: kind, x, y }, shortened(content, Math.floor(room / LETTER_WIDTH)));
  const frame = shape("rect", { class: "frame", width, height, rx: label === "" ? height / 2 : 7 });
  if (label === "") return [frame, text("name centred", width / 2, 19, node.name)];
  const parts = [frame, text("name", 10, 18, node.name, width - 20 - TIME_WIDTH), text("label", 10, 34, label)];
  if (node.kind === "call") parts.push(text("told", 10, 52, told, width));
  if (step === undefined || node.kind === "input") return parts;
  const share = shape("rect", {
    class: "share",
    x: 7,
    y: height - 4,
    width: ((width - 14) * step.elapsedMs) / longest,
    height: 2,
  });
  return [...parts, share, text("time", width - 10, 18, duration(step.elapsedMs))];
}

/** The end of a name or a method says most. The node's tooltip has all of it. */
function shortened(text: string, letters: number): string {
  return text.length > letters ? `…${text.slice(1 - letters)}` : text;
}

function shape(name: string, attributes: Record<string, string | number>, ...children: (Node | string)[]): SVGElement {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, String(value));
  made.append(...children);
  return made;
}

/** A smooth line from the first point to the last, which the others pull aside. */
function curve(points: Point[]): string {
  const steps = points.map(({ x, y }, at) => {
    const next = points[at + 1];
    if (at === 0 || next === undefined) return `${at === 0 ? "M" : "L"}${x} ${y}`;
    return `Q${x} ${y} ${(x + next.x) / 2} ${(y + next.y) / 2}`;
  });
  return steps.join("");
}
