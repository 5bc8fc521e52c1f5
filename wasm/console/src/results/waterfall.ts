import { element } from "../dom.js";
import { duration } from "../format.js";
import type { Results, Row } from "./results.js";

const AXIS_HEIGHT = 18;
const TALLEST_LANE = 22;

/** Each call as a bar from its start to its end, in input order from the top. */
export class Waterfall {
  readonly #canvas = element("waterfall", HTMLCanvasElement);
  #results: Results | undefined;
  #scale = { x: 1, lane: 1 };

  constructor(select: (row: Row) => void) {
    this.#canvas.addEventListener("click", ({ offsetX, offsetY }) => {
      const row = this.#nearest(offsetX, offsetY);
      if (row !== undefined) select(row);
    });
  }

  draw(results: Results | undefined): void {
    this.#results = results;
    const { clientWidth: width, clientHeight: height } = this.#canvas;
    this.#canvas.width = width * devicePixelRatio;
    this.#canvas.height = height * devicePixelRatio;
    const pen = this.#canvas.getContext("2d");
    if (pen === null) return;
    pen.scale(devicePixelRatio, devicePixelRatio);

    const span = Math.max(results?.elapsed ?? 1000, 1);
    const floor = height - AXIS_HEIGHT;
    this.#scale = { x: (width - 3) / span, lane: Math.min(floor / (results?.total || 1), TALLEST_LANE) };
    this.#drawAxis(pen, span, width, floor);
    if (results === undefined) return;

    // Failures are drawn last, so that they show where many calls share a pixel.
    const rows = results.shown();
    for (const status of [...results.counts.keys()].sort((a, b) => Number(b === "OK") - Number(a === "OK"))) {
      pen.fillStyle = this.#colour("--tone", status);
      for (const row of rows) if (row.status === status) pen.fillRect(...this.#box(row));
    }
    if (results.selected !== undefined) {
      const [x, y, length, thickness] = this.#box(results.selected);
      pen.strokeStyle = this.#colour("--text");
      pen.strokeRect(x - 0.5, y - 0.5, length + 1, thickness + 1);
    }
  }

  #drawAxis(pen: CanvasRenderingContext2D, span: number, width: number, floor: number): void {
    const rough = span / Math.max(2, width / 110);
    const magnitude = 10 ** Math.floor(Math.log10(rough));
    const step = magnitude * ([1, 2, 5].find((factor) => factor * magnitude >= rough) ?? 10);
    const [line, label] = [this.#colour("--line"), this.#colour("--faint")];
    pen.font = `11px ${getComputedStyle(this.#canvas).fontFamily}`;
    for (let tick = 0; tick * step <= span; tick++) {
      const x = Math.round(tick * step * this.#scale.x);
      const text = tick === 0 ? "0" : duration(tick * step);
      const textWidth = pen.measureText(text).width;
      pen.fillStyle = line;
      pen.fillRect(x, 0, 1, floor + 3);
      pen.fillStyle = label;
      pen.fillText(text, Math.max(0, Math.min(x - textWidth / 2, width - textWidth)), floor + 15);
    }
  }

  #box({ event, start, end }: Row): [x: number, y: number, width: number, height: number] {
    const { x, lane } = this.#scale;
    return [start * x, event.index * lane, Math.max((end - start) * x, 2), Math.max(lane * 0.72, 1)];
  }

  #nearest(x: number, y: number): Row | undefined {
    let best: { row: Row; distance: number } | undefined;
    for (const row of this.#results?.shown() ?? []) {
      const [left, top, width, height] = this.#box(row);
      const distance = Math.hypot(Math.max(left - x, x - left - width, 0), y - top - height / 2);
      if (distance < (best?.distance ?? TALLEST_LANE)) best = { row, distance };
    }
    return best?.row;
  }

  /** A canvas cannot read custom properties, so the style sheet resolves them on its element. */
  #colour(property: string, status = ""): string {
    this.#canvas.dataset.status = status;
    this.#canvas.style.color = `var(${property})`;
    return getComputedStyle(this.#canvas).color;
  }
}
