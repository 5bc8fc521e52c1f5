import type { GraphNode } from "../engine/allcall.js";

/** Ops that only bring values into the shape that the next step needs. */
const RESHAPING = new Set(
  `BroadcastArgs BroadcastTo Cast ConcatV2 Const Equal ExpandDims Fill GatherNd Less Minimum Pack Range Reshape Shape
   Size Where ZerosLike`.split(/\s+/),
);
/** Ops that read nothing of a value but its shape. */
const MEASURING = new Set(["Shape", "Size"]);

/** The graph without its reshaping: each step's inputs are the steps that its data comes from. */
export function mainSteps(nodes: readonly GraphNode[]): GraphNode[] {
  const byName = new Map(nodes.map((node) => [node.name, node]));
  const inputsOf = ({ inputs }: GraphNode) => inputs.flatMap((name) => byName.get(name) ?? []);
  const readsShape = (node: GraphNode) => node.op === "GatherV2" && MEASURING.has(inputsOf(node)[0]?.op ?? "");
  const isStep = (node: GraphNode) => !RESHAPING.has(node.op) && !readsShape(node);

  return nodes.filter(isStep).map((step) => {
    // A set also visits what is added to it while it is being read.
    const reached = new Set(inputsOf(step));
    for (const node of reached) {
      if (!isStep(node) && !MEASURING.has(node.op)) for (const input of inputsOf(node)) reached.add(input);
    }
    return { ...step, inputs: [...reached].filter(isStep).map(({ name }) => name) };
  });
}
