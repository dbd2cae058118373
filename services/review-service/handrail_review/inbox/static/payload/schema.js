// Reading a JSON Schema for the form. The service is what checks an edit against it.

import { Digits } from "./json.js";

const MAX_REFERENCES = 16;
const RULES = {
  minimum: "at least",
  exclusiveMinimum: "more than",
  maximum: "at most",
  exclusiveMaximum: "less than",
  multipleOf: "in steps of",
};

const asMap = (value) => (value instanceof Map ? value : new Map());
export const asList = (value) => (Array.isArray(value) ? value : []);

function typeOf(value) {
  if (value instanceof Map) return "object";
  if (value instanceof Digits) return "number";
  if (Array.isArray(value)) return "array";
  return value === null ? "null" : typeof value;
}

function follow(schema, root) {
  let found = asMap(schema);
  for (let step = 0; step < MAX_REFERENCES && typeof found.get("$ref") === "string"; step++) {
    const names = found.get("$ref").split("/").slice(1);
    const target = names.reduce((at, name) => asMap(at).get(name.replaceAll("~1", "/")), root);
    found = new Map([...asMap(target), ...[...found].filter(([key]) => key !== "$ref")]);
  }
  return found;
}

/** The schema that applies to `value`, the type to offer for it, and whether null will do. */
export function describe(schema, root, value) {
  const outer = follow(schema, root);
  const branches = asList(outer.get("anyOf") ?? outer.get("oneOf")).map((each) =>
    follow(each, root),
  );
  const options = (branches.length ? branches : [outer]).flatMap((branch) =>
    [branch.get("type")].flat().map((type) => ({ type, rules: new Map([...outer, ...branch]) })),
  );
  const actual = typeOf(value);
  const filled = options.filter(({ type }) => type !== "null");
  const fitting = filled.find(({ type }) => (type === "integer" ? "number" : type) === actual);
  const { type, rules = outer } = fitting ?? filled[0] ?? {};
  const unset = value === undefined || value === null;
  return {
    rules,
    type: unset || fitting ? type : actual,
    nullable: filled.length < options.length,
  };
}

export const property = (rules, key) => asMap(rules.get("properties")).get(key);
export const propertyNames = (rules) => [...asMap(rules.get("properties")).keys()];

export function hint(rules) {
  const bounds = Object.entries(RULES)
    .filter(([name]) => rules.get(name) instanceof Digits)
    .map(([name, words]) => `${words} ${rules.get(name)}`);
  const description = rules.get("description");
  return [
    typeof description === "string" && description,
    bounds.length && `Must be ${bounds.join(" and ")}.`,
  ]
    .filter(Boolean)
    .join(" ");
}

/** What a new item of a list starts as. */
export function blank(schema, root) {
  const { rules, type } = describe(schema, root);
  if (rules.has("default")) return rules.get("default");
  const zero = new Digits("0");
  const blanks = new Map([
    ["object", new Map()],
    ["array", []],
    ["boolean", false],
    ["number", zero],
    ["integer", zero],
  ]);
  return asList(rules.get("enum"))[0] ?? blanks.get(type) ?? "";
}
