/** Ids that every attempt at a run derives alike, in this SDK and in Python's. */

import { InvalidData } from "./errors.js";
import { byteLength, stringify } from "./json.js";

const MAX_ID_BYTES = 200;

export async function digest(value: unknown): Promise<string> {
  const bytes = new TextEncoder().encode(stringify(value, { canonical: true }));
  const hash = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
  return Array.from(hash, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

export async function derivedId(...parts: unknown[]): Promise<string> {
  return (await digest(parts)).replace(/(.{8})(.{4})(.{4})(.{4})(.{12}).*/, "$1-$2-$3-$4-$5");
}

/** `value`, or `InvalidData` that names `what` it was given as. */
export function checkedId(what: string, value: unknown): string {
  if (typeof value !== "string") {
    throw new InvalidData(`${what} must be a string, not ${value === null ? null : typeof value}`);
  }
  if (/[\p{Cc}\p{Cs}]/u.test(value)) {
    throw new InvalidData(`${what} may not hold control characters or lone surrogates`);
  }
  if (!value || byteLength(value) > MAX_ID_BYTES) {
    throw new InvalidData(`${what} must be 1 to ${MAX_ID_BYTES} bytes long`);
  }
  return value;
}
