// An OpenID Connect provider with a mail service: `node mail_provider.mjs PORT REDIRECT_URI...`.
// It insists on PKCE, and ends a grant if one of its refresh tokens is used twice.
// `/control?anew=REDIRECT_URI` starts it afresh, for the next test.

import { generateKeyPairSync } from "node:crypto";
import { createServer } from "node:http";
// @ts-expect-error It comes without types.
import Provider from "oidc-provider";

/**
 * @typedef {import("node:http").IncomingMessage} Request
 * @typedef {import("node:http").ServerResponse} Response
 */

const [port, ...firstPages] = process.argv.slice(2);
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
const grants = new Map();
/** @type {{tokens: string[], mail: string[]} & Record<string, any>} */
let seen;
let isDown = false;
/** @type {string | null} */
let refusal = null;
let provider = anew(firstPages);

/** @param {string[]} redirect_uris */
function anew(redirect_uris) {
  seen = { tokens: [], refreshes: 0, registrations: 0, turnedAway: 0, mail: [] };
  isDown = false;
  refusal = null;
  const made = new Provider(`http://127.0.0.1:${port}`, {
    clients: [
      {
        client_id: "handrail",
        client_secret: "a secret: with/odd+signs",
        grant_types: ["authorization_code", "refresh_token"],
        redirect_uris,
      },
    ],
    jwks: { keys: [privateKey.export({ format: "jwk" })] },
    cookies: { keys: ["signs-the-cookies-of-the-provider"] },
    scopes: ["openid", "offline_access", "mail.send"],
    claims: { openid: ["sub", "email"] },
    conformIdTokenClaims: false,
    pkce: { required: () => true },
    rotateRefreshToken: true,
    /** @param {unknown} _ @param {string} sub */
    findAccount: (_, sub) => ({
      accountId: sub,
      claims: () => ({ sub, email: `${sub}@mail.test` }),
    }),
    features: {
      devInteractions: { enabled: false },
      registration: { enabled: true },
      resourceIndicators: { enabled: false },
      revocation: { enabled: true },
    },
  });
  made.on("registration_create.success", () => seen.registrations++);
  made.on("grant.success", (/** @type {any} */ { body, oidc }) => {
    seen.tokens.push(body.access_token, body.refresh_token);
    if (oidc.params.grant_type === "refresh_token") seen.refreshes++;
  });
  return made;
}

/** @param {Request} request @param {Response} response */
async function signIn(request, response) {
  const accountId = request.headers["x-person"];
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId, clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  grants.set(accountId, grant);
  const consent = { grantId: await grant.save() };
  await provider.interactionFinished(request, response, { login: { accountId }, consent });
}

/** @param {Request} request @param {Response} response */
async function sendMail(request, response) {
  const token = await provider.AccessToken.find(request.headers.authorization?.split(" ")[1]);
  const isValid = token && (await provider.Grant.find(token.grantId));
  seen.mail.push(isValid ? token.accountId : "refused");
  response.writeHead(isValid ? 200 : 401).end(request.headers.authorization);
}

/** @param {URLSearchParams} query @param {Response} response */
async function control(query, response) {
  if (query.has("anew")) provider = anew(query.getAll("anew"));
  if (query.has("down")) isDown = query.get("down") === "true";
  if (query.has("refusal")) refusal = query.get("refusal");
  if (query.has("revoke")) await grants.get(query.get("revoke")).destroy();
  response.end(JSON.stringify(seen));
}

createServer((request, response) => {
  const { pathname, searchParams } = new URL(request.url ?? "/", provider.issuer);
  if (pathname === "/control") return control(searchParams, response);
  if (pathname === "/mail") return sendMail(request, response);
  if (refusal) return response.end(JSON.stringify({ error: refusal }));
  if (isDown) {
    seen.turnedAway++;
    return response.writeHead(503).end('{"error": "invalid_grant"}');
  }
  return (pathname.startsWith("/interaction/") ? signIn : provider.callback())(request, response);
}).listen(Number(port), "127.0.0.1", () => console.log("listening"));
