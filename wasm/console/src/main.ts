import { element } from "./dom.js";
import { BatchForm } from "./form/form.js";
import { GraphView } from "./graph/graph-view.js";
import { ResultsView } from "./results/results-view.js";
import { RunControls } from "./run-controls.js";
import { loadSession } from "./session.js";
import { watchTheme } from "./theme.js";

const form = new BatchForm(await loadSession(), () => results.choices());
const results: ResultsView = new ResultsView((work) => controls.start(async ({ signal }) => (await work(signal)).text));
const graph = new GraphView(() => form.fleet());
const controls = new RunControls("batch", async ({ signal }) => {
  results.clear();
  const ending = await form.run(signal, (run) => results.run(run, signal));
  return ending.text;
});
watchTheme(() => results.redraw());

function showView(): void {
  const current = location.hash === "#graph" ? "graph" : "calls";
  for (const name of ["calls", "graph"]) {
    element(`${name}-view`, HTMLElement).hidden = name !== current;
    element(`${name}-link`, HTMLElement).ariaCurrent = name === current ? "page" : null;
  }
  if (current === "graph") graph.shown();
}
addEventListener("hashchange", showView);
showView();
