// Building elements. Strings only ever become text nodes, so no markup is rendered.

export function h(selector, properties, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(properties ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "value") element.value = value;
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return fill(element, ...children);
}

/** Replace an element's children. Lists are flattened; false, null and "" are left out. */
export function fill(element, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) if (child || child === 0) fragment.append(child);
  element.replaceChildren(fragment);
  return element;
}

/** A part of the page that is redrawn only when its key changes, which keeps focus and folds. */
export function region(element) {
  let drawn;
  return (key, draw) => {
    if (key !== drawn) fill(element, draw());
    drawn = key;
    return element;
  };
}

const CONTROLS = "a, button, input, summary";

/**
 * A list whose children are kept while their item's `version` stays the same. The focus survives
 * a redrawing. The function that it returns shows some items, and gives their elements by key.
 */
export function keyed(list, { key, version, draw }) {
  let drawn = new Map();
  return (items) => {
    const old = drawn;
    drawn = new Map();
    for (const item of items) {
      const [kept, state] = [old.get(key(item)), version(item)];
      drawn.set(key(item), kept && kept.state === state ? kept : { state, element: draw(item) });
    }
    let refocus = null;
    for (const [id, entry] of old) {
      if (drawn.get(id) === entry) continue;
      const index = [...entry.element.querySelectorAll(CONTROLS)].indexOf(document.activeElement);
      if (index !== -1) refocus = drawn.get(id)?.element.querySelectorAll(CONTROLS)[index] ?? list;
      entry.element.remove();
    }
    let place = list.firstChild;
    for (const { element } of drawn.values()) {
      if (element === place) place = place.nextSibling;
      else list.insertBefore(element, place);
    }
    refocus?.focus({ preventScroll: true });
    return new Map([...drawn].map(([id, { element }]) => [id, element]));
  };
}

let ids = 0;
export const newId = () => `id-${++ids}`;

export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
