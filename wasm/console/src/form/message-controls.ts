// The controls for a message, with its lists, maps and oneofs. They change the tree of the typed JSON in place.
import { create } from "../dom.js";
import { count, counted } from "../format.js";
import { isNull, type Member, parseValue, scalar, type Value, written } from "./json-text.js";
import { type Field, initialJson, type MessageType, type RequestTypes, shapeOf, typeLabel } from "./request-types.js";
import { type BytesAs, type Slot, valueControl } from "./value-controls.js";

const ITEMS_AT_ONCE = 25;

export interface Context {
  types: RequestTypes;
  bytesAs: BytesAs;
  /** The paths of the parts that are unfolded. A part is built only then, so a message may hold itself. */
  unfolded: Set<string>;
  /** What each field of a oneof held when another was chosen, by path. */
  setAside: Map<string, Value>;
}

/** The controls for a whole request. */
export function requestControls(slot: Slot, context: Context): HTMLElement[] {
  const shape = shapeOf(context.types.method.input, context.types);
  if (shape.kind === "message" && fits(slot, "object")) return messageRows(shape.type, slot, context);
  return [valueControl(shape, slot, context.bytesAs)];
}

function messageRows(type: MessageType, slot: Slot, context: Context): HTMLElement[] {
  const rows = type.fields.flatMap((field) => {
    if (field.oneof === undefined) return [fieldRow(field, slot, context)];
    const choices = type.fields.filter(({ oneof }) => oneof === field.oneof);
    return choices[0] === field ? [oneofRow(choices, slot, context)] : [];
  });
  const strangers = membersIn(slot).filter((member) => !type.fields.some((field) => isOf(member, field)));
  if (rows.length === 0) rows.push(create("p", { className: "note" }, `${type.name} has no fields.`));
  if (strangers.length > 0) {
    const names = strangers.slice(0, ITEMS_AT_ONCE).map(({ name }) => name);
    rows.push(create("p", { className: "note failed" }, `Not in ${type.name}: ${names.join(", ")}`));
  }
  return rows;
}

function fieldRow(field: Field, message: Slot, context: Context): HTMLElement {
  const own = fieldSlot(field, message);
  const slot: Slot = {
    ...own,
    set(value) {
      own.set(value);
      row.classList.toggle("unset", value === undefined);
    },
  };
  const row = create("div", { className: "row" });
  row.dataset.words = `${field.name} ${field.jsonName} ${field.comment ?? ""}`.toLowerCase();

  function draw(): void {
    const unset = iconButton(`Unset ${slot.path}`, () => {
      slot.set(undefined);
      draw();
      focusIn(row);
    });
    const caption = [create("b", {}, field.name), create("i", { title: field.type }, typeLabel(field))];
    const comment = field.comment ? [create("p", { className: "comment", tabIndex: -1 }, field.comment)] : [];
    row.classList.toggle("unset", slot.get() === undefined);
    row.replaceChildren(fieldEditor(field, slot, caption, comment, context), unset);
  }
  draw();
  return row;
}

function fieldEditor(field: Field, slot: Slot, caption: Node[], comment: Node[], context: Context): HTMLElement {
  if (field.label === "repeated" && fits(slot, "array"))
    return fold(slot, caption, context, () => [...comment, listEditor(field, slot, context)]);
  if (field.label === "map" && fits(slot, "object"))
    return fold(slot, caption, context, () => [...comment, mapEditor(field, slot, context)]);
  const isCollection = field.label === "repeated" || field.label === "map";
  return valueEditor(isCollection ? "" : field.type, slot, caption, comment, context);
}

function valueEditor(type: string, slot: Slot, caption: Node[], comment: Node[], context: Context): HTMLElement {
  const shape = shapeOf(type, context.types);
  if (shape.kind !== "message" || !fits(slot, "object")) {
    const control = valueControl(shape, slot, context.bytesAs);
    return create(
      "div",
      { className: "value" },
      create("span", { className: "caption" }, ...caption),
      control,
      ...comment,
    );
  }
  return fold(slot, caption, context, () => {
    const setEmpty = textButton("Set it empty", `Set ${slot.path} empty`, () => slot.set(objectIn(slot)));
    setEmpty.classList.add("set-empty");
    return [...comment, ...messageRows(shape.type, slot, context), setEmpty];
  });
}

/** A part that shows its JSON in brief until it is unfolded. */
function fold(slot: Slot, caption: Node[], context: Context, body: () => Node[]): HTMLElement {
  const [brief, content] = [create("code"), create("div", { className: "parts" })];
  const summary = create("summary", { className: "caption" }, ...caption, brief);
  const details = create("details", { open: context.unfolded.has(slot.path) }, summary, content);
  details.dataset.path = slot.path;

  function draw(): void {
    const value = slot.get();
    brief.textContent = details.open || value === undefined ? "" : written(value).slice(0, 80);
    if (details.open && !content.hasChildNodes()) content.append(...body());
    if (details.open) context.unfolded.add(slot.path);
    else context.unfolded.delete(slot.path);
  }
  details.addEventListener("toggle", draw);
  draw();
  return details;
}

function oneofRow(choices: Field[], message: Slot, context: Context): HTMLElement {
  const name = choices[0]?.oneof ?? "";
  const options = choices.map((field) => new Option(field.name));
  const select = create("select", { ariaLabel: `Choice ${pathOf(message, name)}` }, new Option("none", ""), ...options);
  const caption = create("span", { className: "caption" }, create("b", {}, name), create("i", {}, "one of"));
  const parts = create("div", { className: "parts" });
  const isSet = (field: Field) => fieldSlot(field, message).get() !== undefined;

  function draw(shown: Field[]): void {
    select.value = shown[0]?.name ?? "";
    parts.replaceChildren(...shown.map((field) => fieldRow(field, message, context)));
    if (shown.length > 1) parts.append(create("p", { className: "note failed" }, "Only one of these may be set."));
  }
  select.addEventListener("change", () => {
    for (const field of choices) {
      const slot = fieldSlot(field, message);
      const value = slot.get();
      if (field.name === select.value) {
        slot.set(value ?? context.setAside.get(slot.path) ?? initialValue(field, context));
        context.unfolded.add(slot.path);
      } else if (value !== undefined) {
        context.setAside.set(slot.path, value);
        slot.set(undefined);
      }
    }
    draw(choices.filter(isSet));
  });
  draw(choices.filter(isSet));
  const row = create("div", { className: "oneof" }, create("div", { className: "value" }, caption, select), parts);
  row.dataset.words = [name, ...choices.flatMap((field) => [field.name, field.jsonName])].join(" ").toLowerCase();
  return row;
}

function listEditor(field: Field, slot: Slot, context: Context): HTMLElement {
  const value = slot.get();
  const items = value?.kind === "array" ? value.items : [];
  const changed = () => slot.set({ kind: "array", items });
  const add = () => initialValue(field, context);
  return collection(items, slot, context, changed, add, (_, at, path) => {
    const set = (value: Value | undefined) => {
      items[at] = value ?? add();
      changed();
    };
    return valueEditor(field.type, { path, get: () => items[at], set }, [create("i", {}, `[${at}]`)], [], context);
  });
}

function mapEditor(field: Field, slot: Slot, context: Context): HTMLElement {
  const members = membersIn(slot);
  const changed = () => slot.set({ kind: "object", members });
  const name = { string: "", bool: "false" }[field.keyType ?? ""] ?? "0";
  const add = () => ({ name, value: initialValue(field, context) });
  return collection(members, slot, context, changed, add, (member, _, path) => {
    const key = create("input", { value: member.name, placeholder: "key", ariaLabel: `Key of ${path}` });
    key.addEventListener("input", () => {
      member.name = key.value;
      changed();
    });
    const set = (value: Value | undefined) => {
      member.value = value ?? add().value;
      changed();
    };
    const editor = valueEditor(
      field.type,
      { path, get: () => member.value, set },
      [create("i", {}, "value")],
      [],
      context,
    );
    const keyRow = create("div", { className: "value" }, create("i", { className: "caption" }, "key"), key);
    return create("div", { className: "entry" }, keyRow, editor);
  });
}

/** The first items of a list or a map, each of which can be removed, and buttons for more. */
function collection<Item>(
  items: Item[],
  slot: Slot,
  context: Context,
  changed: () => void,
  newItem: () => Item,
  editor: (item: Item, at: number, path: string) => HTMLElement,
): HTMLElement {
  const whole = create("div", { className: "items" });
  const pathAt = (at: number) => `${slot.path}[${at}]`;
  let [first, shown] = [0, ITEMS_AT_ONCE];

  function row(item: Item, at: number): HTMLElement {
    const remove = iconButton(`Remove ${pathAt(at)}`, () => {
      items.splice(at, 1);
      changed();
      draw();
      add.focus();
    });
    return create("div", { className: "row" }, editor(item, at, pathAt(at)), remove);
  }

  const add = textButton("Add", `Add to ${slot.path}`, () => {
    context.unfolded.add(pathAt(items.length));
    items.push(newItem());
    changed();
    if (items.length > first + shown) first = Math.max(0, items.length - ++shown);
    draw();
    focusIn(whole.children[items.length - first - 1]);
  });
  const more = textButton("", "", () => {
    shown += ITEMS_AT_ONCE;
    first = Math.max(0, Math.min(first, items.length - shown));
    draw();
  });

  function draw(): void {
    const rows = items.slice(first, first + shown).map((item, at) => row(item, first + at));
    more.hidden = rows.length === items.length;
    more.textContent = `Show more (${count(rows.length)} of ${counted(items.length, "item")})`;
    whole.replaceChildren(...rows, create("div", { className: "buttons" }, add, more));
  }
  draw();
  return whole;
}

/** A field is found by either spelling, and keeps the one that was typed. Setting it sets the messages around it. */
function fieldSlot(field: Field, message: Slot): Slot {
  const find = () => membersIn(message).findLast((member) => isOf(member, field));
  return {
    path: pathOf(message, field.name),
    get: () => find()?.value,
    set(value) {
      const [members, member] = [membersIn(message), find()];
      if (value === undefined) {
        if (member) message.set({ kind: "object", members: members.filter((other) => !isOf(other, field)) });
        return;
      }
      if (member === undefined) members.push({ name: field.jsonName, value });
      else member.value = value;
      message.set({ kind: "object", members });
    },
  };
}

function isOf({ name }: Member, field: Field): boolean {
  return name === field.jsonName || name === field.name;
}

function membersIn(slot: Slot): Member[] {
  const value = slot.get();
  return value?.kind === "object" ? value.members : [];
}

function objectIn(slot: Slot): Value {
  return { kind: "object", members: membersIn(slot) };
}

/** A value of another kind is edited as JSON, so that it is not lost. */
function fits(slot: Slot, kind: "object" | "array"): boolean {
  const value = slot.get();
  return value === undefined || isNull(value) || value.kind === kind;
}

function initialValue(field: Field, context: Context): Value {
  return parseValue(initialJson(shapeOf(field.type, context.types))) ?? scalar("null");
}

function pathOf(message: Slot, name: string): string {
  return message.path === "" ? name : `${message.path}.${name}`;
}

function textButton(text: string, name: string, onclick: () => void): HTMLButtonElement {
  return create("button", { type: "button", className: "link", ariaLabel: name || null, onclick }, text);
}

function iconButton(name: string, onclick: () => void): HTMLButtonElement {
  return create("button", { type: "button", className: "icon", ariaLabel: name, title: name, onclick }, "×");
}

function focusIn(part: Element | undefined): void {
  part?.querySelector<HTMLElement>("input, textarea, select, summary")?.focus();
}
