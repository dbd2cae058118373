// Preact's hooks with their types, and those that tie a component to the page's data.

import { Feed, PagedFeed } from "../data/feed.js";
import * as hooks from "../vendor/preact/hooks.js";
import { newId } from "./dom.js";

/** @import { Every } from "../data/feed.js" */

const TYPING_MILLISECONDS = 200;

/** @type {<T>(first: T | (() => T)) => [T, (next: T | ((last: T) => T)) => void]} */
export const useState = hooks.useState;

/** @type {<T>(make: () => T, inputs: unknown[]) => T} */
export const useMemo = hooks.useMemo;

/** @type {<T = any>(first?: T) => {current: T}} */
export const useRef = hooks.useRef;

/**
 * It runs as soon as the page is drawn, so no event or key press can come before it.
 * @type {(effect: () => unknown, inputs?: unknown[]) => void}
 */
export const useLayoutEffect = hooks.useLayoutEffect;

/** Preact's own would give a dialog the same ids as the page under it. */
export const useId = () => useMemo(newId, []);

export function useRedraw() {
  const [, setDrawings] = useState(0);
  return () => setDrawings((drawings) => drawings + 1);
}

/** @param {EventTarget} source @param {string} type @param {(event: any) => unknown} listener */
export function useListener(source, type, listener) {
  const latest = useRef(listener);
  latest.current = listener;
  useLayoutEffect(() => {
    const hear = (/** @type {Event} */ event) => latest.current(event);
    source.addEventListener(type, hear);
    return () => source.removeEventListener(type, hear);
  }, [source, type]);
}

/** Draw again whenever `source` fires "change". @template {EventTarget} T @param {T} source */
export function useChanges(source) {
  useListener(source, "change", useRedraw());
  return source;
}

/**
 * Something that works until its signal says that `inputs` changed, or the component has gone.
 * @template T
 * @param {(signal: AbortSignal) => T} make
 * @param {unknown[]} inputs
 */
export function useLasting(make, inputs) {
  const ending = useMemo(() => new AbortController(), inputs);
  useLayoutEffect(() => () => ending.abort(), [ending]);
  return useMemo(() => make(ending.signal), [ending]);
}

/**
 * The answer to `question`, kept current. Another question forgets it.
 * @template T
 * @param {() => Promise<T>} load
 * @param {unknown} question Whatever `load` depends on, as JSON data.
 * @param {Every} [every]
 */
export const useFeed = (load, question, every) =>
  useChanges(useLasting((signal) => new Feed(load, { signal, every }), [JSON.stringify(question)]));

/**
 * The same for a list that comes in pages.
 * @template T
 * @param {import("../data/pages.js").FetchPage<T>} fetchPage
 * @param {unknown} question
 * @param {Every} [every]
 */
export const usePages = (fetchPage, question, every) =>
  useChanges(
    useLasting((signal) => new PagedFeed(fetchPage, { signal, every }), [JSON.stringify(question)]),
  );

/** `text` as it was when the typing last paused. @param {string} [text] */
export function useAfterTyping(text = "") {
  const [settled, setSettled] = useState(text);
  useLayoutEffect(() => {
    const timer = setTimeout(setSettled, TYPING_MILLISECONDS, text);
    return () => clearTimeout(timer);
  }, [text]);
  return settled.trim();
}
