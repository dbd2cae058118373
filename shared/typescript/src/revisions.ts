/** Asking again, under the same name and key, for what a reviewer has sent back. */

import { derivedId } from "./ids.js";

/** Each id that is sent back has one successor, so a name and key get one approval at most. */
export class Revisions {
  readonly sentBack = new Set<string>();

  /** The first from `id` on that is not known to be sent back, and the one before it. */
  async latest(id: string, revises?: string): Promise<{ id: string; revises?: string }> {
    if (!this.sentBack.has(id)) return { id, revises };
    return this.latest(await derivedId(id, "revision"), id);
  }
}
