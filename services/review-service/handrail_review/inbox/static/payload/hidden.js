// The characters that show nothing, pass for a space, or change the direction of their neighbours.

export const HIDDEN = /(?![ \n\t])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800\ufffc]/gu;

export const hasHidden = (text) => text.search(HIDDEN) !== -1;

export const escapeHidden = (text) =>
  text.replace(HIDDEN, (found) =>
    found
      .split("")
      .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
      .join(""),
  );
