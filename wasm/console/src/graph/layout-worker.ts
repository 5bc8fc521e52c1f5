// Lays a picture out, which can take seconds.
import { graphlib, layout } from "@dagrejs/dagre";
import { expose } from "comlink";

export interface Point {
  x: number;
  y: number;
}

export interface Size {
  width: number;
  height: number;
}

export interface LayoutRequest {
  sizes: Size[];
  edges: [from: number, to: number][];
  direction: "LR" | "TB";
}

/** Its point is its top left corner. */
export interface Layout extends Point, Size {
  /** Of each node. */
  centres: Point[];
  /** Of each edge. */
  paths: Point[][];
}

/** The time of a layout grows with the rows of nodes that its edges pass, counted over all edges. */
const MOST_ROWS_PASSED = 2000;
const MARGIN = 8;

const layouts = {
  lay({ sizes, edges, direction }: LayoutRequest): Layout {
    const spacing = { nodesep: 18, ranksep: 34, edgesep: 12, marginx: MARGIN, marginy: MARGIN };
    const plan = new graphlib.Graph().setGraph({ ...spacing, rankdir: direction });
    for (const [at, size] of sizes.entries()) plan.setNode(String(at), { ...size });
    for (const [from, to] of edgesToRoute(sizes.length, edges)) plan.setEdge(String(from), String(to), {});
    layout(plan);
    const centreOf = (at: number): Point => ({ x: plan.node(String(at)).x, y: plan.node(String(at)).y });
    const pathOf = (from: number, to: number): Point[] =>
      plan.edge(String(from), String(to))?.points ?? [centreOf(from), centreOf(to)];
    const paths = edges.map((edge) => pathOf(...edge));
    return { ...boundsOf(plan.graph() as Partial<Size>, paths), centres: sizes.map((_, at) => centreOf(at)), paths };
  },
};

export type Layouts = typeof layouts;
expose(layouts);

/** The size that dagre gives holds the nodes, but not the edges that go round the outermost of them. */
function boundsOf({ width = 0, height = 0 }: Partial<Size>, paths: Point[][]): Point & Size {
  let [left, top, right, bottom] = [0, 0, width, height];
  for (const { x, y } of paths.flat()) {
    [left, right] = [Math.min(left, x - MARGIN), Math.max(right, x + MARGIN)];
    [top, bottom] = [Math.min(top, y - MARGIN), Math.max(bottom, y + MARGIN)];
  }
  return { x: left, y: top, width: right - left, height: bottom - top };
}

/** The edges that are led round the nodes, in their order. The longest are left out, to be drawn straight. */
function edgesToRoute(nodeCount: number, edges: LayoutRequest["edges"]): LayoutRequest["edges"] {
  const sources = Array.from({ length: nodeCount }, (): number[] => []);
  for (const [from, to] of edges) sources[to]?.push(from);
  const rows = new Map<number, number>();
  const rowOf = (node: number): number => {
    if (!rows.has(node)) {
      // An edge that closes a loop finds this value.
      rows.set(node, 0);
      rows.set(node, Math.max(-1, ...(sources[node] ?? []).map(rowOf)) + 1);
    }
    return rows.get(node) ?? 0;
  };
  const rowsPassed = ([from, to]: [number, number]) => Math.max(0, Math.abs(rowOf(to) - rowOf(from)) - 1);
  const routed = new Set<unknown>();
  const hasEdge = new Set<number>();
  let total = 0;
  for (const edge of [...edges].sort((a, b) => rowsPassed(a) - rowsPassed(b))) {
    // A node without sources is put just before its first reader, so that edge passes nothing.
    const isFree = sources[edge[0]]?.length === 0 && !hasEdge.has(edge[0]);
    hasEdge.add(edge[0]);
    if (!isFree) total += rowsPassed(edge);
    if (isFree || total <= MOST_ROWS_PASSED) routed.add(edge);
  }
  return edges.filter((edge) => routed.has(edge));
}
