import { element } from "./dom.js";
import { BatchForm } from "./form/form.js";
import { GraphView } from "./graph/graph-view.js";
import { ResultsView } from "./results/results-view.js";
import { runBatch } from "./results/runner.js";
import { RunControls } from "./run-controls.js";
import { loadSession } from "./session.js";
import { watchTheme } from "./theme.js";

const form = new BatchForm(await loadSession(), () => []);
const results = new ResultsView();
const graph = new GraphView(() => form.fleet());
new RunControls("batch", async (running) => {
  const ending = await form.run(running.signal, (run) => runBatch(run, results, running));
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
