import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { bundledPackages } from "./bundled-packages.js";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

/** Puts each view's own HTML file where the page says `<!-- include PATH -->`. */
const includes = {
  name: "includes",
  transformIndexHtml: {
    order: "pre",
    handler: (html) => html.replace(/<!-- include (\S+) -->/g, (_, path) => readFileSync(here(path), "utf8")),
  },
};

/** The glue names its imports as if it lay in `ts/glue`, as it does in the npm package. */
const glueImports = () => ({
  name: "glue-imports",
  resolveId: (path, importer) =>
    importer?.endsWith("/glue/console.js") ? here(`../ts/glue/${path.replace(/\.js$/, ".ts")}`) : undefined,
});

const packages = () => bundledPackages(here("glue/packages.txt"));

export default {
  base: "./",
  plugins: [includes, glueImports(), packages()],
  resolve: { alias: { "#glue": here("glue/console.js") } },
  worker: { format: "es", plugins: () => [glueImports(), packages()] },
  // With every file in one folder, a relative URL means the same in the page and in its workers.
  build: { assetsDir: "", assetsInlineLimit: 0, target: "es2022" },
};
