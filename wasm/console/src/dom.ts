// Text only ever reaches the page as text nodes and values, so nothing that a server says can become markup.
import { messageOf } from "./remedies.js";

/** The page's element of this id and type. */
export function element<Kind extends Element>(id: string, kind: new () => Kind): Kind {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new Error(`the page has no ${kind.name} #${id}`);
  return found;
}

export function setText(id: string, text: string): void {
  const target = element(id, HTMLElement);
  // Setting the same text again would make a screen reader repeat it.
  if (target.textContent !== text) target.textContent = text;
}

export function onClick(id: string, action: (event: MouseEvent) => void): void {
  element(id, HTMLButtonElement).addEventListener("click", action);
}

/** A new element with these properties and children. */
export function create<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]> = {},
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** A button that opens a hidden file input. */
export function onFilesPicked(buttonId: string, inputId: string, action: (files: File[]) => void): void {
  const input = element(inputId, HTMLInputElement);
  onClick(buttonId, () => input.click());
  input.addEventListener("change", () => {
    const files = [...(input.files ?? [])];
    input.value = "";
    if (files.length > 0) action(files);
  });
}

/** Takes the files that are dropped anywhere on an element, which has the class `dropping` while they are held over it. */
export function onFilesDropped(id: string, action: (files: File[]) => void): void {
  const target = element(id, HTMLElement);
  for (const type of ["dragover", "dragleave", "drop"] as const) {
    target.addEventListener(type, (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      target.classList.toggle("dropping", type === "dragover");
      const files = [...event.dataTransfer.files];
      if (type === "drop" && files.length > 0) action(files);
    });
  }
}

/** Throws for a file that is too large for a page. */
export async function bytesOf(file: File): Promise<Uint8Array> {
  if (file.size > 64 << 20) throw new Error(`${file.name} is over 64 MiB; use the allcall command for it`);
  return new Uint8Array(await file.arrayBuffer());
}

/** Shows what was thrown in an alert, or hides the alert for nothing. */
export function showProblem(id: string, thrown?: unknown): void {
  element(id, HTMLElement).hidden = thrown === undefined;
  setText(id, thrown === undefined ? "" : messageOf(thrown));
}

export function download(name: string, content: Blob): void {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(content), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
