// A list of names, as a person types one.

const ENTRY = /\s*(?:"([^"]*)"|“([^”]*)”|'([^']*)')\s*(?=[,;，\n]|$)|([^,;，\n]+)/g;

/**
 * The names in `text`, or undefined if it is empty.
 * @param {string} label The field's, for an error.
 * @param {string} text Separated by commas, semicolons or lines. Quotes keep a name whole.
 */
export function readNames(label, text) {
  if (!text.trim()) return undefined;
  const names = [...text.matchAll(ENTRY)].map(([, straight, curly, single, bare]) => {
    const name = (straight ?? curly ?? single ?? bare ?? "").trim();
    if (bare && /[\s"“”]/.test(name)) {
      throw new Error(
        `${label}: is ${name} one name, or several? Put commas between names, ` +
          "and quotes around a name that has a space.",
      );
    }
    return name;
  });
  const found = [...new Set(names)].filter(Boolean);
  // An empty list would give the key every step, or every user.
  if (!found.length)
    throw new Error(`${label}: this names nothing. Give a name, or leave it empty.`);
  return found;
}
