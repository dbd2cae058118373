// Programs' names for things, as people would write them.

const PLAIN_NAME = /^[a-z][a-z0-9]*(_[a-z0-9]+)*$/;

/** `send_mail` reads "Send mail". Any other spelling stays as it is. @param {string} name */
export const inWords = (name) =>
  PLAIN_NAME.test(name) ? name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ") : name;
