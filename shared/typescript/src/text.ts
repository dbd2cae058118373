/** The text that a step writes, sent to watchers in merged pieces. */

import { InvalidData } from "./errors.js";

const MERGE_MS = 50;
const MAX_PIECE = 64 * 1024;

export class StepText {
  private sent?: string;
  private unsent = "";
  private offset = 0;
  private timer?: ReturnType<typeof setTimeout>;
  private isOpen = true;

  /** `send` takes the number of code points before a piece, and the piece. */
  constructor(private readonly send: (offset: number, text: string) => void) {}

  write(text: string): void {
    if (typeof text !== "string") throw new InvalidData("A step can write only a string");
    if (!this.isOpen) return;
    this.unsent += text;
    if (this.timer === undefined) this.sendUnsent();
  }

  /** Sends the rest. Returns the whole text, if there has been any. */
  end(): string | undefined {
    this.isOpen = false;
    clearTimeout(this.timer);
    this.sendUnsent();
    return this.sent;
  }

  private sendUnsent(): void {
    // A provider may cut an emoji between its two halves.
    const half = this.isOpen && /[\ud800-\udbff]/.test(this.unsent.slice(-1));
    const text = this.unsent.slice(0, half ? -1 : undefined).toWellFormed();
    this.unsent = this.unsent.slice(text.length);
    this.timer = undefined;
    if (!text) return;
    this.sent = (this.sent ?? "") + text;
    const codePoints = [...text];
    for (let at = 0; at < codePoints.length; at += MAX_PIECE) {
      this.send(this.offset + at, codePoints.slice(at, at + MAX_PIECE).join(""));
    }
    this.offset += codePoints.length;
    if (this.isOpen) this.timer = setTimeout(() => this.sendUnsent(), MERGE_MS);
  }
}
