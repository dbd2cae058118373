// What differs between two JSON values.

import { Digits } from "./json.js";

/** A list of `{path, before, after}`; `undefined` stands for a field that is not there. */
export function differences(before, after, path = []) {
  if (before instanceof Map && after instanceof Map) {
    const keys = [...new Set([...before.keys(), ...after.keys()])];
    return keys.flatMap((key) => differences(before.get(key), after.get(key), [...path, key]));
  }
  if (Array.isArray(before) && Array.isArray(after)) {
    const longer = before.length > after.length ? before : after;
    return longer.flatMap((_, index) => differences(before[index], after[index], [...path, index]));
  }
  const numbers = before instanceof Digits && after instanceof Digits;
  const same = numbers ? before.canonical === after.canonical : before === after;
  return same ? [] : [{ path, before, after }];
}

/** `theirs`, with the fields that differ between `base` and `mine` taken from `mine`. */
export function merge(base, mine, theirs) {
  if (!differences(base, mine).length) return theirs;
  if (![base, mine, theirs].every((value) => value instanceof Map)) return mine;
  const keys = [...new Set([...theirs.keys(), ...mine.keys()])];
  const merged = keys.map((key) => [key, merge(base.get(key), mine.get(key), theirs.get(key))]);
  return new Map(merged.filter(([, value]) => value !== undefined));
}
