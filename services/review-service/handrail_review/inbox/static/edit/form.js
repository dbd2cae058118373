// A form made from a JSON Schema and a draft.

import { h, newId, withProperties } from "../base/dom.js";
import { useLayoutEffect, useMemo, useRef } from "../base/hooks.js";
import { button, iconButton } from "../base/widgets.js";
import { isQuestion } from "../data/reviews.js";
import { isCode } from "../payload/code.js";
import { isContainer } from "../payload/json.js";
import { paged } from "../payload/paged.js";
import { keyName } from "../payload/visible.js";
import { valueInALine } from "../review/summary.js";
import { problemNote } from "./boxes.js";
import { draftFrom, Typed, unreadIn, valueIn } from "./draft.js";
import { singleField } from "./field.js";

/**
 * @import { Path, Row } from "./draft.js"
 * @import { Cause } from "./check.js"
 *
 * @typedef {object} Spot One place in the form.
 * @property {import("./edit.js").Edit} edit
 * @property {unknown} name
 * @property {Path} path
 * @property {any} shape
 * @property {boolean} required
 * @property {boolean} [isCode]
 * @property {Cause[]} causes What is wrong here, or further in.
 * @property {number} room About how many controls it may draw unasked.
 */

const WHOLE_ROOM = 1000;
const ROOM_OF_A_LATER_ENTRY = 40;
const FIRST_ITEMS = 20;
const ENTRIES_AT_ONCE = 100;
const DEEPEST = 8;
// A schema may hold itself, so fields that are not there yet must end sooner.
const DEEPEST_ABSENT = 4;

/** @param {Cause} cause @param {Path} path */
const liesWithin = ({ field }, path) =>
  !path.length || `${field}.`.startsWith(`${path.join(".")}.`);

/** @param {Spot} spot @param {string | number} key */
const causesAt = ({ causes, path }, key) =>
  causes.filter((cause) => liesWithin(cause, [...path, key]));

/** @param {Cause[]} causes @param {Path} path */
const inSentences = (causes, path) =>
  causes
    .map(({ field, words }) => (field === path.join(".") ? words : `${field}: ${words}`))
    .join(" ") || undefined;

/** Text that cannot be read, and a refusal, are never out of sight. @param {Spot} spot @param {string | number} key @param {unknown} draft */
const needsAttention = (spot, key, draft) =>
  unreadIn(draft).length > 0 || causesAt(spot, key).length > 0;

/** @param {Spot} spot @param {(string | number)[]} keys Those that `content` has fields for. @param {unknown} content */
function fieldset(spot, keys, content) {
  const { name, path, causes } = spot;
  const words = inSentences(
    causes.filter((cause) => !keys.some((key) => liesWithin(cause, [...path, key]))),
    path,
  );
  const parts = [words && withProperties(problemNote(words), { tabindex: -1 }), content];
  return path.length ? h("fieldset", { tabindex: -1 }, h("legend", null, name), parts) : parts;
}

/** @param {Spot} spot @param {string[]} keys @param {Map<string, any> | undefined} members */
function objectFields(spot, keys, members) {
  const { shape, path, room } = spot;
  const first = room < 1 ? 0 : Math.max(FIRST_ITEMS, Math.min(room, ENTRIES_AT_ONCE));
  const groups = keys.filter((key) => !members?.has(key) || isContainer(members.get(key))).length;
  const required = spot.required || members !== undefined;
  return fieldset(
    spot,
    keys,
    paged({
      items: keys,
      first,
      size: ENTRIES_AT_ONCE,
      noun: "field",
      idOf: (key) => key,
      isPinned: (key) => needsAttention(spot, key, members?.get(key)),
      textOf: (key) => [key, valueIn(members?.get(key))],
      draw: (key, isOfFirstPage) =>
        h(Field, {
          key,
          draft: members?.get(key),
          spot: {
            ...spot,
            name: keyName(key, shape.titleOf(key)),
            path: [...path, key],
            shape: shape.at(key),
            required: required && shape.requires(key),
            isCode: members && isCode(valueIn(members), key),
            causes: causesAt(spot, key),
            room: isOfFirstPage
              ? (room - keys.length) / Math.max(1, groups)
              : ROOM_OF_A_LATER_ENTRY,
          },
        }),
    }),
  );
}

/** @param {{list: Spot, row: Row, index: number, room: number}} props */
function ListRow({ list, row, index, room }) {
  const [element, wasRemoved] = [useRef(), useRef(Boolean(row.isRemoved))];
  const causes = causesAt(list, index);

  /** @param {MouseEvent} event */
  function toggle(event) {
    // The second half of a double click lands on whatever has moved under the pointer.
    if (event.detail > 1) return;
    list.edit.change(list.path, (/** @type {Row[]} */ rows) =>
      rows.map((each) => (each.id === row.id ? { ...each, isRemoved: !each.isRemoved } : each)),
    );
  }

  useLayoutEffect(
    () => void (row.isNew && element.current.querySelector("textarea, select, button").focus()),
    [],
  );
  useLayoutEffect(() => {
    if (wasRemoved.current !== Boolean(row.isRemoved)) element.current.lastChild.focus();
    wasRemoved.current = Boolean(row.isRemoved);
  }, [row.isRemoved]);

  // Only the row that is typed in is drawn again.
  return useMemo(() => {
    if (row.isRemoved)
      return h(
        "div.item.gone",
        { ref: element },
        h("p.muted.clipped", null, "Removed: ", valueInALine(valueIn(row.draft) ?? null)),
        button("Undo", toggle),
      );
    const spot = {
      ...list,
      name: keyName(index),
      path: [...list.path, index],
      shape: list.shape.at(index),
      required: true,
      isCode: false,
      causes,
      room,
    };
    return h(
      "div.item",
      { ref: element },
      h(Field, { spot, draft: row.draft }),
      iconButton(`Remove item ${index + 1}`, "cross", toggle),
    );
  }, [row, JSON.stringify([list.path, index, causes])]);
}

/** @param {Spot} spot @param {Row[]} rows */
function listFields(spot, rows) {
  const { edit, path, shape, room } = spot;
  let length = 0;
  const items = rows.map((row) => ({ row, index: row.isRemoved ? length : length++ }));
  const first = Math.max(0, Math.min(FIRST_ITEMS, Math.floor(room)));

  function add() {
    const row = { id: newId(), isNew: true, draft: draftFrom(undefined, shape.at(length).blank()) };
    edit.change(path, (/** @type {Row[] | undefined} */ now) => [...(now ?? []), row]);
  }

  const list = paged({
    items,
    first,
    size: ENTRIES_AT_ONCE,
    noun: "item",
    idOf: ({ row }) => row.id,
    isPinned: ({ row, index }) => row.isNew || needsAttention(spot, index, row.draft),
    textOf: ({ row, index }) => [keyName(index), valueIn(row.draft)],
    draw: ({ row, index }, isOfFirstPage) =>
      h(ListRow, {
        key: row.id,
        list: spot,
        row,
        index,
        room: isOfFirstPage ? room / Math.min(first, rows.length) : ROOM_OF_A_LATER_ENTRY,
      }),
  });
  return fieldset(
    spot,
    Array.from({ length }, (_, index) => index),
    h("div.items", null, list, button("Add an item", add)),
  );
}

/** @param {{spot: Spot, draft: any}} props @returns {unknown} */
function Field({ spot, draft }) {
  const { shape, path, causes } = spot;
  // A field stays where it first stood, although it joins the draft only once it is typed in.
  const known = useMemo(() => new Set(), []);
  /** @param {Iterable<string>[]} sources @returns {string[]} */
  function order(...sources) {
    for (const source of sources) for (const key of source) known.add(key);
    return [...known];
  }
  const isOpen =
    !(draft instanceof Typed) && path.length < (draft === undefined ? DEEPEST_ABSENT : DEEPEST);
  const type = isOpen && shape.describe(valueIn(draft)).type;
  if (type === "array") return listFields(spot, draft ?? []);
  const keys = type === "object" && draft !== null ? order(draft?.keys() ?? [], shape.keys()) : [];
  return keys.length
    ? objectFields(spot, keys, draft)
    : singleField(spot, draft, inSentences(causes, path));
}

/** @param {import("./edit.js").Edit} edit @param {Cause[]} causes */
export function form(edit, causes) {
  const name = isQuestion(edit.review) ? "Your answer" : "Value";
  const spot = {
    edit,
    name,
    path: [],
    shape: edit.shape,
    required: true,
    causes,
    room: WHOLE_ROOM,
  };
  return h("div.form", null, h(Field, { spot, draft: edit.draft ?? undefined }));
}
