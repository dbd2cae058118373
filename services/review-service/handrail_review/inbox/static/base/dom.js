// Describing a page for Preact to draw. Strings only ever become text, so no markup is rendered.

import * as preact from "../vendor/preact/preact.js";

/**
 * @typedef {object} View What `h` gives.
 * @typedef {{[name: `on${string}`]: ((event: any) => unknown) | undefined}} Handlers
 * @typedef {Handlers & Record<string, unknown>} Properties
 */

/**
 * An element, named as in `div.card.padded`, or a component.
 * @type {{
 *   <P>(component: (props: P) => unknown, props: NoInfer<P> & {key?: unknown}): View,
 *   (selector: string, properties?: Properties | null, ...children: unknown[]): View,
 * }}
 */
export const h = (
  /** @type {any} */ kind,
  /** @type {any} */ properties,
  /** @type {unknown[]} */ ...children
) => {
  if (typeof kind !== "string") return preact.h(kind, properties);
  const [tag, ...classes] = kind.split(".");
  if (properties?.class) classes.push(properties.class);
  return preact.h(tag, { ...properties, class: classes.join(" ") || undefined }, ...children);
};

/** @type {(view: View, properties: Properties) => View} */
export const withProperties = preact.cloneElement;

/** @type {(view: unknown, into: Element | null) => void} */
export const render = preact.render;

/** The class names whose condition holds. @param {Record<string, unknown>} conditions */
export const classes = (conditions) =>
  Object.keys(conditions)
    .filter((name) => conditions[name])
    .join(" ");

let ids = 0;
export const newId = () => `id-${++ids}`;

/** @param {number} number */
export const figure = (number) => number.toLocaleString("en");

/** @param {number} number @param {string} noun */
export const count = (number, noun) => `${figure(number)} ${noun}${number === 1 ? "" : "s"}`;

/** As `join` does, for what is drawn. @param {unknown[]} items */
export const joined = (items, word = ", ") => items.map((item, index) => [index > 0 && word, item]);
