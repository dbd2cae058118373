// Changing something, and knowing whether it changed even if the answer is lost.

import { now } from "../base/time.js";
import { isLost } from "./http.js";

/** A moment that is surely before any write that is sent from now on, by the service's clock. */
export const justBefore = () => now() - 1000;

/** An error for a write whose answer was lost. @param {string} words What a look afterwards showed. */
export const lostError = (words) => new Error(`${words} It is safe to try again.`);

/**
 * Give what `send` answers. If that is lost, give what `find` finds in its place.
 * @template T
 * @param {string} claim What is so once it has worked, such as "the key is revoked".
 * @param {() => Promise<T>} send
 * @param {() => Promise<T | undefined>} find
 * @returns {Promise<T>}
 */
export async function write(claim, send, find) {
  try {
    return await send();
  } catch (error) {
    if (!isLost(error)) throw error;
    const found = await find().catch(() => {
      throw lostError(`Handrail did not answer, so it is not known whether ${claim}.`);
    });
    if (found) return found;
    throw lostError(`Handrail did not confirm that ${claim}, and has no record of it so far.`);
  }
}

/**
 * A `write` that must not be done twice: each try after the first begins with a look.
 * @template T
 * @template Given
 * @param {string} claim
 * @param {(given: Given) => Promise<T>} send
 * @param {() => Promise<T | undefined>} find
 * @returns {(given: Given) => Promise<T>}
 */
export function writeOnce(claim, send, find) {
  let tries = 0;
  return (given) => write(claim, async () => (tries++ && (await find())) || send(given), find);
}
