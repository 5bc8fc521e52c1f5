import { element, onClick, setText } from "../dom.js";
import type { Size } from "./layout-worker.js";

const STEP = 1.5;
const LARGEST = 3;
const PADDING = 12;

/** Scales the picture in a box that scrolls. It fits the box until someone zooms. */
export class Zoom {
  readonly #box: HTMLElement;
  #picture: { svg: SVGElement; size: Size } | undefined;
  /** Undefined while the picture fits the box. */
  #chosen: number | undefined;

  constructor(box: HTMLElement) {
    this.#box = box;
    onClick("zoom-in", () => this.#zoomBy(STEP));
    onClick("zoom-out", () => this.#zoomBy(1 / STEP));
    onClick("zoom-level", () => this.#zoomBy(1 / (this.#chosen ?? this.#fitting())));
    onClick("zoom-fit", () => this.fit());
    new ResizeObserver(() => this.#apply()).observe(box, { box: "border-box" });
    box.addEventListener("wheel", (event) => this.#onWheel(event), { passive: false });
    box.addEventListener("pointermove", ({ pointerType, buttons, movementX, movementY }) => {
      if (pointerType === "mouse" && buttons === 1) box.scrollBy(-movementX, -movementY);
    });
  }

  show(picture: { svg: SVGElement; size: Size } | undefined): void {
    this.#picture = picture;
    for (const name of ["in", "out", "level", "fit"]) element(`zoom-${name}`, HTMLButtonElement).disabled = !picture;
    this.#apply();
  }

  fit(): void {
    this.#chosen = undefined;
    this.#apply();
  }

  /** A pinch on a touchpad also comes as the wheel with Ctrl. */
  #onWheel(event: WheelEvent): void {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    this.#zoomBy(Math.exp(-Math.max(-40, Math.min(40, event.deltaY)) / 150), event);
  }

  /** The point under the pointer, or else the middle of the box, stays in its place. */
  #zoomBy(factor: number, pointer?: MouseEvent): void {
    const svg = this.#picture?.svg;
    if (svg === undefined) return;
    const [box, before] = [this.#box.getBoundingClientRect(), svg.getBoundingClientRect()];
    const [x, y] = [pointer?.clientX ?? box.x + box.width / 2, pointer?.clientY ?? box.y + box.height / 2];
    const fitting = this.#fitting();
    this.#chosen = Math.max(Math.min(fitting, 0.25), Math.min(LARGEST, (this.#chosen ?? fitting) * factor));
    this.#apply();
    const after = svg.getBoundingClientRect();
    const grown = after.width / before.width;
    this.#box.scrollBy(after.x + (x - before.x) * grown - x, after.y + (y - before.y) * grown - y);
  }

  #fitting(): number {
    const { width = 1, height = 1 } = this.#picture?.size ?? {};
    const room = (length: number) => Math.max(1, length - 2 * PADDING - 1);
    return Math.min(1, room(this.#box.offsetWidth) / width, room(this.#box.offsetHeight) / height);
  }

  #apply(): void {
    const scale = this.#chosen ?? this.#fitting();
    setText("zoom-level", this.#picture ? `${Math.max(1, Math.round(scale * 100))}%` : "100%");
    this.#picture?.svg.setAttribute("width", String(this.#picture.size.width * scale));
    this.#picture?.svg.setAttribute("height", String(this.#picture.size.height * scale));
  }
}
