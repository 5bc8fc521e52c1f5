// Writes GraphDefs in the text format.
const attribute = (key, value) => `attr { key: "${key}" value { ${value} } }`;

/** One node of a text GraphDef. An attribute that starts with `DT_` is a type. */
export function nodeText(name, op, inputs, attributes) {
  const all = Object.entries(attributes).map(([key, value]) =>
    attribute(key, value.startsWith("DT_") ? `type: ${value}` : value),
  );
  return `node { name: "${name}" op: "${op}" ${inputs.map((from) => `input: "${from}"`).join(" ")} ${all.join(" ")} }\n`;
}

export const placeholder = (name, dtype) => nodeText(name, "Placeholder", [], { dtype });

export const constantText = (name, text) =>
  nodeText(name, "Const", [], { dtype: "DT_STRING", value: `tensor { dtype: DT_STRING string_val: "${text}" }` });

/** After the input `n0`, each node takes the larger of the one before it and one that is up to four further back. */
export function largeGraph(nodes) {
  const name = (at) => `n${Math.max(0, at)}`;
  const larger = (at) =>
    nodeText(name(at), "Maximum", [name(at - 1), name(at - 1 - ((at * 7) % 5))], { T: "DT_INT32" });
  return placeholder("n0", "DT_INT32") + Array.from({ length: nodes - 1 }, (_, at) => larger(at + 1)).join("");
}
