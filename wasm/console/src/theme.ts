import { onClick } from "./dom.js";

/** The page follows the system until the button is pressed. `changed` is for what CSS does not paint. */
export function watchTheme(changed: () => void): void {
  const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
  const { dataset } = document.documentElement;
  systemIsDark.addEventListener("change", changed);
  onClick("theme", () => {
    const isDark = dataset.theme === undefined ? systemIsDark.matches : dataset.theme === "dark";
    dataset.theme = isDark ? "light" : "dark";
    changed();
  });
}
