// The links to the pages. A phone shows the first few, and the others under "More".

import { figure, h } from "../base/dom.js";
import { useId, useListener, useRef, useState } from "../base/hooks.js";
import { icon } from "../base/icons.js";
import { link, router } from "../base/router.js";

const ALWAYS_SHOWN = 3;

/** @import { Page } from "./places.js" */

/** @param {{pages: Page[], current: Page, waiting: number}} props `waiting` reviews need this person. */
export function Navigation({ pages, current, waiting }) {
  const [isOpen, setOpen] = useState(false);
  const [id, more] = [useId(), useRef()];
  useListener(router, "leave", () => {
    if (document.activeElement?.closest(".more-places")) more.current.focus();
    setOpen(false);
  });

  const tally = h("span.tally", null, waiting > 0 && figure(waiting));
  const links = pages.map(({ path, name, symbol }) =>
    link(
      "a",
      path,
      { "aria-current": path === current.path ? "page" : undefined },
      icon(symbol),
      name,
      path === "/" && [" ", tally],
    ),
  );
  const unfolds = { "aria-controls": id, "aria-expanded": isOpen, onclick: () => setOpen(!isOpen) };
  return h(
    "nav",
    { "aria-label": "Pages" },
    links.slice(0, ALWAYS_SHOWN),
    h("button.unfold", { type: "button", ref: more, ...unfolds }, "More"),
    h("div.more-places", { id }, links.slice(ALWAYS_SHOWN)),
  );
}
