import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

/** They keep Chromium from making requests of its own. */
export const QUIET_FLAGS = [
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--disable-quic",
];

/** The path of the first of these programs that is on PATH. */
function onPath(...names) {
  const script = 'for name; do command -v "$name" && exit; done; exit 1';
  return execFileSync("sh", ["-c", script, "sh", ...names], { encoding: "utf8" }).trim();
}

export function launchChromium() {
  return chromium.launch({ executablePath: onPath("chromium"), args: QUIET_FLAGS });
}

/** Playwright drives only a Firefox of its own, so this one is Puppeteer's. */
export async function launchFirefox() {
  const { launch } = await import("puppeteer-core");
  return launch({ browser: "firefox", executablePath: onPath("firefox-esr", "firefox"), timeout: 120_000 });
}
