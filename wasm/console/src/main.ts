import { element } from "./dom.js";
import { BatchForm } from "./form.js";
import { GraphView } from "./graph-view.js";
import { ResultsView } from "./results-view.js";
import { RunControls } from "./run-controls.js";
import { runBatch } from "./runner.js";
import { watchTheme } from "./theme.js";

/** The addresses that `start.js` puts in the page. */
const demoFleet = document.querySelector<HTMLMetaElement>("meta[name=demo-fleet]")?.content.split(",") ?? [];

const form = new BatchForm(demoFleet);
const results = new ResultsView();
const graph = new GraphView(() => form.fleet());
new RunControls("batch", async (running) => runBatch(await form.job(running.signal), results, running));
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
