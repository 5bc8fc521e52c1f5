// Notes the npm packages that end up in the page or in its workers, for the third-party notices.
// Vite's own `build.license` passes over workers.
import { writeFileSync } from "node:fs";

const folders = new Set();

/** A Vite plugin that writes their folders to `file`, one to a line. Its instances share one list. */
export const bundledPackages = (file) => ({
  name: "bundled-packages",
  generateBundle(_, bundle) {
    for (const id of Object.values(bundle).flatMap((chunk) => chunk.moduleIds ?? [])) {
      const folder = id.match(/^[^\0]*\/node_modules\/(@[^/]+\/)?[^/]+/)?.[0];
      if (folder) folders.add(folder);
    }
    writeFileSync(file, [...folders].map((folder) => `${folder}\n`).join(""));
  },
});
