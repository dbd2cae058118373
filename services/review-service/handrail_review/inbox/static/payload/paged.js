// A long list, drawn a page at a time.

import { searchBox } from "../base/controls.js";
import { count, figure, h } from "../base/dom.js";
import { useMemo, useRedraw, useState } from "../base/hooks.js";
import { hasAllOf, searchable } from "../data/search.js";

const FEWEST_SEARCHED = 20;

/**
 * What has been drawn stays until the search changes, so no row goes while it is being edited.
 * @template T
 * @param {object} props
 * @param {T[]} props.items
 * @param {(item: T, isOfFirstPage: boolean, index: number) => unknown} props.draw
 * @param {(drawn: unknown[]) => unknown} [props.wrap]
 * @param {string} props.noun
 * @param {number} props.size Of a page.
 * @param {number} [props.first] The first page's size.
 * @param {(item: T, index: number) => unknown} [props.idOf]
 * @param {(item: T) => unknown} [props.isPinned] It is drawn wherever it is, and whatever is sought.
 * @param {(item: T) => unknown} [props.textOf] With this, a long list can be searched.
 */
function Paged({
  items,
  draw,
  wrap = (drawn) => drawn,
  noun,
  size,
  first = size,
  idOf = (_, index) => index,
  isPinned,
  textOf,
}) {
  const [words, setWords] = useState("");
  const shown = useMemo(() => ({ ids: new Set(), more: 0 }), [words]);
  const redraw = useRedraw();
  const fits = words.trim() && textOf && hasAllOf(words);
  const most = (fits ? FEWEST_SEARCHED : first) + shown.more;

  const drawn = [];
  let [found, left] = [0, 0];
  for (const [index, item] of items.entries()) {
    const [id, isFound] = [idOf(item, index), !fits || fits(searchable(textOf(item)))];
    if ((isFound && ++found <= most) || isPinned?.(item)) shown.ids.add(id);
    if (shown.ids.has(id)) drawn.push(draw(item, index < first, index));
    else if (isFound) left++;
  }

  function onclick() {
    shown.more += size;
    redraw();
  }

  const isSearchable = textOf && (words || items.length > Math.max(FEWEST_SEARCHED, first));
  return [
    isSearchable &&
      h(
        "div.finder",
        null,
        searchBox(`Find among ${count(items.length, noun)}`, words, setWords, null),
        h("span.hint", { role: "status" }, fits && `${figure(found)} found`),
      ),
    wrap(drawn),
    left > 0 &&
      h(
        "button.more",
        { type: "button", onclick },
        `${count(left, `more ${noun}`)} not shown. Show more`,
      ),
  ];
}

/**
 * @template T
 * @param {Parameters<typeof Paged<T>>[0]} props
 */
export const paged = (props) => h(Paged, /** @type {any} */ (props));
