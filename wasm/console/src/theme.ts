import { onClick } from "./dom.js";
import { recall, remember } from "./storage.js";

/** The page follows the system until the button is pressed. `changed` is for what CSS does not paint. */
export function watchTheme(changed: () => void): void {
  const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
  const { dataset } = document.documentElement;
  const stored = recall("theme", "browser");
  if (stored === "light" || stored === "dark") dataset.theme = stored;
  systemIsDark.addEventListener("change", changed);
  onClick("theme", () => {
    const isDark = dataset.theme === undefined ? systemIsDark.matches : dataset.theme === "dark";
    dataset.theme = isDark ? "light" : "dark";
    remember("theme", "browser", dataset.theme);
    changed();
  });
}
