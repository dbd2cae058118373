// A form made from a JSON Schema and a value. A field that is not touched keeps its exact value.

import { fill, h } from "../base/dom.js";
import { button, iconButton, labelled } from "../base/widgets.js";
import { differences } from "./diff.js";
import { yesOrNo } from "./fields.js";
import { hasHidden } from "./hidden.js";
import { Digits, parse, pretty, stringify } from "./json.js";
import { asList, blank, describe, hint, property, propertyNames } from "./schema.js";
import { keyName, longText, spelledOut } from "./visible.js";

const MAX_CONTROLS = 300;
const MAX_DEPTH = 4;
const AS_JSON = "Written as JSON.";

/** Calls `change` with the whole new value. A field that cannot be read is marked invalid. */
export function form(value, root, change) {
  let controls = 0;

  function field(name, current, schema, required, depth, set) {
    const { rules, type, nullable } = describe(schema, root, current);
    const size = current?.size ?? current?.length ?? 0;
    const fits = ++controls + size < MAX_CONTROLS && depth < MAX_DEPTH;
    const group = (content) =>
      depth ? h("fieldset", null, h("legend", null, name), content) : content;
    if (fits && type === "object" && current !== null && size + propertyNames(rules).length) {
      return group(object(current ?? new Map(), rules, depth, set));
    }
    if (fits && type === "array") return group(list(current ?? [], rules, depth, set));

    // What an emptied field stands for.
    const nothing = current === undefined || !(required || nullable) ? undefined : null;
    const optional = nullable || current === undefined || current === null;
    const words = hint(rules);
    const wrap = (control, extra) => {
      const text = [words, extra].filter(Boolean).join(" ");
      return labelled(name, control, text && longText(text, { characters: 300 }));
    };
    const choices = asList(rules.get("enum") ?? (type === "boolean" ? [true, false] : null));
    if (choices.length)
      return wrap(select(optional ? [nothing, ...choices] : choices, current, set));
    const typed = (text, read) =>
      textBox(text, (now) => set(now === "" && optional ? nothing : read(now)));
    if (type === "number" || type === "integer") {
      const box = typed(current?.text ?? "", (text) => readNumber(text, type));
      box.classList.add("number");
      box.addEventListener(
        "beforeinput",
        (event) => event.inputType === "insertLineBreak" && event.preventDefault(),
      );
      return wrap(box);
    }
    if (type === "string" && !hasHidden(current ?? ""))
      return wrap(typed(current ?? "", (text) => text));
    const box = typed(current === undefined ? "" : pretty(current), (text) =>
      parse(text, { typed: true }),
    );
    box.classList.add("code");
    return wrap(
      box,
      type === "string" ? `${AS_JSON} Each \\u code is an invisible character.` : AS_JSON,
    );
  }

  function object(current, rules, depth, set) {
    const members = new Map(current);
    const required = asList(rules.get("required"));
    const keys = [...new Set([...members.keys(), ...propertyNames(rules).slice(0, MAX_CONTROLS)])];
    return keys.map((key) =>
      field(
        keyName(key),
        members.get(key),
        property(rules, key),
        required.includes(key),
        depth + 1,
        (item) => {
          members.set(key, item);
          set(new Map([...members].filter(([, kept]) => kept !== undefined)));
        },
      ),
    );
  }

  function list(current, rules, depth, set) {
    const items = [...current];
    const element = h("div.items");
    function reshape(act) {
      act();
      set([...items]);
      draw();
      element.lastChild.focus();
    }
    function draw() {
      const rows = items.map((item, index) => {
        const schema = asList(rules.get("prefixItems"))[index] ?? rules.get("items");
        const control = field(keyName(index), item, schema, true, depth + 1, (changed) => {
          items[index] = changed ?? null;
          set([...items]);
        });
        const remove = () => reshape(() => items.splice(index, 1));
        return h(
          "div.item",
          null,
          control,
          iconButton(`Remove item ${index + 1}`, "cross", remove),
        );
      });
      const add = () => reshape(() => items.push(blank(rules.get("items"), root)));
      fill(element, rows, button("Add an item", add));
    }
    draw();
    return element;
  }

  return h("div.form", null, field("Value", value, root, true, 0, change));
}

function readNumber(text, type) {
  const trimmed = text.trim();
  if (!/^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i.test(trimmed)) {
    throw new Error("Enter a number such as 1200 or 12.50, without commas or units.");
  }
  if (type === "integer" && !/^-?\d+$/.test(trimmed)) throw new Error("Enter a whole number.");
  const number = new Digits(trimmed);
  if (!number.isKeptExactly) throw new Error("This has more digits than can be kept.");
  return number;
}

/** Not an <input>: that would drop line breaks, and hide what does not fit its width. */
export function textBox(text, accept) {
  const problem = h("p.problem", { role: "alert" });
  function oninput() {
    try {
      accept(box.value);
      box.removeAttribute("aria-invalid");
      problem.remove();
    } catch (error) {
      box.setAttribute("aria-invalid", "true");
      box.after(fill(problem, spelledOut(error.message)));
    }
  }
  const rows = Math.min(text.split("\n").length + Math.floor(text.length / 80), 20);
  const box = h("textarea", {
    value: text,
    rows,
    spellcheck: "false",
    autocapitalize: "off",
    oninput,
  });
  return box;
}

function select(choices, current, set) {
  const matches = (choice) => !differences(choice ?? null, current ?? null).length;
  const all = choices.some(matches) ? choices : [current, ...choices];
  const words = (choice) => {
    if (choice === undefined || choice === null) return "Not set";
    if (typeof choice === "boolean") return yesOrNo(choice);
    return typeof choice === "string" ? spelledOut(choice) : stringify(choice);
  };
  const options = all.map((choice) => h("option", { selected: matches(choice) }, words(choice)));
  return h("select", { onchange: (event) => set(all[event.target.selectedIndex]) }, options);
}
