// The links to the places. A phone shows the first few, and the others under "More".

import { fill, h, newId } from "../base/dom.js";
import { icon } from "../base/icons.js";
import { link } from "../base/router.js";

const ALWAYS_SHOWN = 3;

/** @typedef {import("./places.js").Place} Place */

/** @param {Place[]} places */
export function navigation(places) {
  const tally = h("span.tally");
  const links = places.map(({ path, name, symbol }) =>
    link("a", path, {}, icon(symbol), name, path === "/" && [" ", tally]),
  );
  const others = h("div.more-places", { id: newId() }, links.slice(ALWAYS_SHOWN));
  const onclick = () => unfold(more.ariaExpanded !== "true");
  const more = h("button.unfold", { type: "button", "aria-controls": others.id, onclick }, "More");
  const unfold = (/** @type {boolean} */ isOpen) => more.setAttribute("aria-expanded", isOpen);

  return {
    element: h("nav", { "aria-label": "Pages" }, links.slice(0, ALWAYS_SHOWN), more, others),
    /** @param {Place} current */
    mark(current) {
      if (others.contains(document.activeElement)) more.focus();
      for (const each of links) each.removeAttribute("aria-current");
      links[places.indexOf(current)].setAttribute("aria-current", "page");
      unfold(false);
    },
    /** @param {number} waiting How many reviews need this person. */
    count: (waiting) => fill(tally, waiting > 0 && waiting.toLocaleString("en")),
  };
}
