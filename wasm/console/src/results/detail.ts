import { element, setText } from "../dom.js";
import type { Detail } from "./frame.js";

/** Shows a row in full under the table, or hides that part for none. */
export function showDetail(detail: Detail | undefined): void {
  const panel = element("detail", HTMLElement);
  panel.hidden = detail === undefined;
  if (detail === undefined) return;
  panel.dataset.status = detail.status;
  setText("detail-title", detail.title);
  setText("detail-status", detail.status);
  setText("detail-facts", detail.facts.join(" · "));
  setText("detail-message", detail.message);
  setText("detail-line", detail.line === undefined ? "Input" : `Input, from line ${detail.line}`);
  element("detail-input", HTMLTextAreaElement).value = detail.input;
  element("detail-text", HTMLTextAreaElement).value = detail.response;
  panel.scrollIntoView({ block: "nearest" });
}
