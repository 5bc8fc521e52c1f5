import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

/** They keep Chromium from making requests of its own. */
export const QUIET_FLAGS = [
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--disable-quic",
];

/** The Chromium on PATH. */
export function launchChromium() {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({ executablePath, args: QUIET_FLAGS });
}
