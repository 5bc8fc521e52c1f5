import { graphlib, layout } from "@dagrejs/dagre";
import type { GraphNode, NodeStats } from "../engine/allcall.js";
import { count, duration } from "../format.js";

const [WIDTH, HEIGHT] = [188, 42];
/** Laying out more takes seconds, and nobody could read it. */
const MOST_NODES = 300;
const LONGEST_LABEL = 26;

interface Point {
  x: number;
  y: number;
}

function shape(name: string, attributes: Record<string, string | number>, ...children: (Node | string)[]): SVGElement {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, String(value));
  element.append(...children);
  return element;
}

/** The nodes as a picture, with the time of each in `stats`. */
export function drawGraph(nodes: readonly GraphNode[], stats: readonly NodeStats[]): Node {
  if (nodes.length > MOST_NODES) return new Text(`This graph has ${count(nodes.length)} nodes, too many to draw.`);

  const plan = new graphlib.Graph().setGraph({ nodesep: 18, ranksep: 22, edgesep: 10, marginx: 8, marginy: 8 });
  // Numbers stand for the names, since the layout keeps them in plain objects.
  const ids = new Map(nodes.map(({ name }, at) => [name, String(at)]));
  for (const id of ids.values()) plan.setNode(id, { width: WIDTH, height: HEIGHT });
  for (const [at, { inputs }] of nodes.entries()) {
    for (const from of inputs.flatMap((input) => ids.get(input) ?? [])) plan.setEdge(from, String(at), {});
  }
  layout(plan);

  const times = new Map<string, number>();
  for (const { node, elapsedMs } of stats) times.set(node, (times.get(node) ?? 0) + elapsedMs);
  const longest = Math.max(...nodes.map(({ name }) => times.get(name) ?? 0), 0.001);
  const { width = 0, height = 0 } = plan.graph() as { width?: number; height?: number };
  return shape(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, width, height, role: "list", "aria-label": "The graph's nodes" },
    ...plan.edges().map((edge) => shape("path", { class: "edge", d: curve(plan.edge(edge).points) })),
    ...nodes.map((node, at) => box(node, plan.node(String(at)), times.get(node.name), longest)),
  );
}

function box({ name, op }: GraphNode, { x, y }: Point, time: number | undefined, longest: number): SVGElement {
  const kind = op.endsWith("Rpc") ? "call" : op.startsWith("Placeholder") ? "input" : "step";
  const label = name.length > LONGEST_LABEL ? `…${name.slice(1 - LONGEST_LABEL)}` : name;
  return shape(
    "g",
    { class: `node ${kind}`, role: "listitem", transform: `translate(${x - WIDTH / 2} ${y - HEIGHT / 2})` },
    shape("title", {}, name),
    shape("rect", { class: "frame", width: WIDTH, height: HEIGHT, rx: 7 }),
    shape("rect", { class: "share", width: (WIDTH * (time ?? 0)) / longest, height: HEIGHT, rx: 7 }),
    shape("text", { class: "op", x: 10, y: 17 }, op),
    shape("text", { class: "time", x: WIDTH - 10, y: 17 }, time === undefined ? "" : duration(time)),
    shape("text", { class: "name", x: 10, y: 33 }, label),
  );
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
