// Prints what an installed SDK derives from the vectors. The package does not export these modules.

import { readFileSync } from "node:fs";

const [dist, file] = process.argv.slice(2);
const { parse } = await import(`${dist}/json.js`);
const { derivedId, digest } = await import(`${dist}/ids.js`);

/** @type {{ ids: { parts: unknown[] }[], digests: { value: unknown }[] }} */
const vectors = parse(readFileSync(file, "utf8"));
const ids = await Promise.all(vectors.ids.map(({ parts }) => derivedId(...parts)));
const digests = await Promise.all(vectors.digests.map(({ value }) => digest(value)));
console.log(JSON.stringify({ ids, digests }));
