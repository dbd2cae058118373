// The characters that show nothing, pass for a space, or change the direction of their neighbours.

export const HIDDEN = /(?![ \n\t])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\ufffc]/gu;

// Those that join or colour the parts of an emoji, which shows them by how it looks.
const IN_EMOJI =
  /(?<=\p{Extended_Pictographic}|[\d#*](?=.\u20e3))\ufe0f|(?<=[\p{Extended_Pictographic}\p{Emoji_Modifier}]\ufe0f?)\u200d(?=\p{Extended_Pictographic})/uy;
// What word processors and mail programs put in ordinary text.
const ORDINARY = new Map([
  ["\u00a0", "no-break space"],
  ["\u202f", "narrow space"],
]);
// What a text box would lose, or would show its neighbours out of order for.
const UNTYPABLE = /(?![\r\n\t])[\p{Cc}\p{Cs}\u202a-\u202e\u2066-\u2069]/u;

/** Each hidden character as `{character, index, name}`. Only the everyday ones have a name. */
export function* hiddenIn(text) {
  for (const { 0: character, index } of text.matchAll(HIDDEN)) {
    IN_EMOJI.lastIndex = index;
    if (IN_EMOJI.test(text)) continue;
    const name = text.startsWith("\r\n", index) ? "CR" : ORDINARY.get(character);
    yield { character, index, name };
  }
}

/** Whether a text holds hidden characters other than the everyday ones. */
export function hasHidden(text) {
  for (const { name } of hiddenIn(text)) if (!name) return true;
  return false;
}

export const isTypable = (text) => !UNTYPABLE.test(text);

export const escapeHidden = (text) =>
  text.replace(HIDDEN, (found) =>
    found
      .split("")
      .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
      .join(""),
  );
