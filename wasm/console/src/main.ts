import { BatchForm } from "./form.js";
import { ResultsView } from "./results-view.js";
import { Runner } from "./runner.js";
import { watchTheme } from "./theme.js";

/** The addresses that `start.js` puts in the page. */
const demoFleet = document.querySelector<HTMLMetaElement>("meta[name=demo-fleet]")?.content.split(",") ?? [];

const view = new ResultsView();
new Runner(new BatchForm(demoFleet), view);
watchTheme(() => view.redraw());
