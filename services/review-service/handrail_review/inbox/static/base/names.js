// Programs' names for things, as people would write them.

export const PLAIN_NAME = /^[a-z][a-z0-9]*(_[a-z0-9]+)*$/;

/** `send_mail` reads "Send mail". Any other spelling stays as it is. @param {string} name */
export const inWords = (name) =>
  PLAIN_NAME.test(name) ? name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ") : name;

const MADE_UP_BY_A_PROGRAM = /[0-9a-f]{8}-[0-9a-f]{4}-|^(?=.*\d)[\w-]*[A-Za-z0-9]{20}[\w-]*$/i;

/** Whether an id, such as a UUID, says nothing to a person, as `A-1042` does. @param {string} id */
export const isOpaque = (id) => id.length <= 256 && MADE_UP_BY_A_PROGRAM.test(id);
