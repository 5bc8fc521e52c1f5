import { element, setText } from "../dom.js";
import { counted, duration } from "../format.js";
import type { Bar, Bars } from "./frame.js";

const AXIS_HEIGHT = 18;
const TALLEST_LANE = 16;

/** Each call that was sent as a bar from its start to its end, in input order from the top. */
export class Waterfall {
  readonly #canvas = element("waterfall", HTMLCanvasElement);
  #bars: readonly Bar[] = [];
  #scale = { x: 1, lane: 1 };

  constructor(select: (id: number) => void) {
    this.#canvas.addEventListener("click", ({ offsetX, offsetY }) => {
      const bar = this.#nearest(offsetX, offsetY);
      if (bar !== undefined) select(bar.id);
    });
  }

  draw(waterfall: Bars | undefined): void {
    const { bars = [], lanes = 0, spanMs = 1000, calls } = waterfall ?? {};
    this.#bars = bars;
    setText("waterfall-caption", calls === undefined ? "Waterfall" : `Waterfall of ${counted(calls, "sent call")}`);
    const { clientWidth: width, clientHeight: height } = this.#canvas;
    this.#canvas.width = width * devicePixelRatio;
    this.#canvas.height = height * devicePixelRatio;
    const pen = this.#canvas.getContext("2d");
    if (pen === null) return;
    pen.scale(devicePixelRatio, devicePixelRatio);

    const floor = height - AXIS_HEIGHT;
    this.#scale = { x: (width - 3) / spanMs, lane: Math.min(floor / (lanes || 1), TALLEST_LANE) };
    this.#drawAxis(pen, spanMs, width, floor);
    let status: string | undefined;
    for (const bar of bars) {
      if (bar.status !== status) pen.fillStyle = this.#colour("--tone", bar.status);
      status = bar.status;
      pen.fillRect(...this.#box(bar));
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

  #box({ lane, start, end }: Bar): [x: number, y: number, width: number, height: number] {
    const { x, lane: height } = this.#scale;
    return [start * x, lane * height, Math.max((end - start) * x, 2), Math.max(height * 0.72, 1)];
  }

  #nearest(x: number, y: number): Bar | undefined {
    let best: { bar: Bar; distance: number } | undefined;
    for (const bar of this.#bars) {
      const [left, top, width, height] = this.#box(bar);
      const distance = Math.hypot(Math.max(left - x, x - left - width, 0), y - top - height / 2);
      if (distance <= (best?.distance ?? TALLEST_LANE)) best = { bar, distance };
    }
    return best?.bar;
  }

  /** A canvas cannot read custom properties, so the style sheet resolves them on its element. */
  #colour(property: string, status = ""): string {
    this.#canvas.dataset.status = status;
    this.#canvas.style.color = `var(${property})`;
    return getComputedStyle(this.#canvas).color;
  }
}
