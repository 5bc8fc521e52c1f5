// The outline of a flow or a GraphDef, with what to draw of it.
import { count } from "../format.js";
import type { FlowOutline, GraphOutline } from "./binding.js";
import type { Edge, Outline, Picture, PictureNode } from "./model.js";

/** Laying out more takes long, and nobody could read it. */
export const MOST_NODES = 600;
const MOST_EDGES = 2000;

/** Ops whose output is a constant, or the values of their first input with at most another shape. */
const PASSING = new Set(["Const", "Identity", "Reshape", "ExpandDims", "Squeeze"]);

export function flowOutline({ description = "", inputs, steps, outputs, edges }: FlowOutline): Outline {
  const nodes = [
    ...inputs.map(({ name }): PictureNode => ({ kind: "input", name, label: "" })),
    ...steps.map(({ name, method, line }): PictureNode => ({ kind: "call", name, label: method, step: name, line })),
    ...outputs.map((name): PictureNode => ({ kind: "output", name, label: "" })),
  ];
  return {
    description,
    inputs: inputs.map(({ name, fallback, description = "", isSecret }) => ({
      name,
      placeholder: fallback === undefined ? "required" : `default: ${fallback}`,
      description,
      isSecret,
    })),
    outputs,
    targets: steps.map(({ name }) => ({ name, runsByDefault: true, isInitializer: false })),
    picture: withinLimits(nodes, edges),
  };
}

export function graphOutline({ inputs, outputs, targets, initializers, nodes, edges }: GraphOutline): Outline {
  const inputNames = new Set(inputs.map(({ name }) => name));
  const outputNames = new Set(outputs.map((tensor) => tensor.replace(/:\d+$/, "")));
  const all = nodes.map(({ name, op, methods }): PictureNode => {
    if (op === "Rpc" || op === "TryRpc") return { kind: "call", name, label: methodsLabel(methods) || op, step: name };
    const kind = inputNames.has(name) ? "input" : outputNames.has(name) ? "output" : "op";
    return { kind, name, label: op, step: name };
  });
  const isShown = all.map(({ kind, label }) => kind !== "op" || !PASSING.has(label));
  const leavesOut = isShown.includes(false) && isShown.includes(true);
  return {
    description: `A GraphDef of ${count(nodes.length)} ${nodes.length === 1 ? "node" : "nodes"}.`,
    inputs: inputs.map(({ name, dtype, shape, isOptional }) => ({
      name,
      placeholder: isOptional ? "has a default" : "",
      description: [dtype, shape === "[]" ? "scalar" : shape].filter(Boolean).join(" "),
      isSecret: false,
    })),
    outputs,
    targets: targets.map((name) => ({ name, runsByDefault: false, isInitializer: initializers.includes(name) })),
    picture: leavesOut ? without(all, edges, isShown) : withinLimits(all, edges),
    fullPicture: leavesOut ? withinLimits(all, edges) : undefined,
  };
}

/** Each method once, without the slash that starts its path. */
export function methodsLabel(methods: readonly string[]): string {
  return [...new Set(methods.map((method) => method.replace(/^\//, "")))].join(", ");
}

/** The nodes that are shown. An edge stands for each path between two of them through nodes that are not. */
function without(nodes: PictureNode[], edges: Edge[], isShown: boolean[]): Picture {
  const shown = nodes.flatMap((node, at) => (isShown[at] ? [{ node, at }] : []));
  const kept = shown.map(({ node }) => node);
  if (kept.length > MOST_NODES) return withinLimits(kept, []);
  const positions = new Map(shown.map(({ at }, position) => [at, position]));
  const edgesInto = nodes.map((): Edge[] => []);
  for (const edge of edges) edgesInto[edge[1]]?.push(edge);

  const joined = shown.flatMap(({ at }, to) => {
    // A map also visits what is added to it while it is being read.
    const reached = new Map<number, boolean>();
    const follow = (node: number, onlyOrdered: boolean) => {
      for (const [from, , onlyOrders] of edgesInto[node] ?? [])
        reached.set(from, (onlyOrdered || onlyOrders) && (reached.get(from) ?? true));
    };
    follow(at, false);
    for (const [node, onlyOrders] of reached) if (!isShown[node]) follow(node, onlyOrders);
    return [...reached].flatMap(([node, onlyOrders]): Edge[] => {
      const from = positions.get(node);
      return from === undefined ? [] : [[from, to, onlyOrders]];
    });
  });
  return withinLimits(kept, joined);
}

function withinLimits(nodes: PictureNode[], allEdges: Edge[]): Picture {
  const refused = (found: number, parts: string, most: number) => ({
    nodes: [],
    edges: [],
    refusal: `This graph has ${count(found)} ${parts} to draw, and the page draws at most ${count(most)}.`,
  });
  if (nodes.length > MOST_NODES) return refused(nodes.length, "nodes", MOST_NODES);
  // A node's data inputs come before those that only order, so the first edge between two nodes says most.
  const distinct = new Map<string, Edge>();
  for (const edge of allEdges) if (!distinct.has(`${edge[0]} ${edge[1]}`)) distinct.set(`${edge[0]} ${edge[1]}`, edge);
  if (distinct.size > MOST_EDGES) return refused(distinct.size, "edges", MOST_EDGES);
  return { nodes, edges: [...distinct.values()] };
}
