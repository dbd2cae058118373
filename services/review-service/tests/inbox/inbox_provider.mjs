// A local OpenID Connect provider: `node inbox_provider.mjs PORT INBOX_URL TOKEN_SECONDS`.
// It insists on PKCE, issues JWT access tokens, and lets each refresh token be used once.
// Anyone may sign in; "finance-1" is in the group "finance".

import { generateKeyPairSync } from "node:crypto";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const [port, inbox, seconds] = process.argv.slice(2);
const key = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({
  format: "jwk",
});
const html = (body) => `<!doctype html><title>Provider</title>${body}`;

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [
    {
      client_id: "inbox",
      client_secret: "the-secret-of-the-inbox",
      grant_types: ["authorization_code", "refresh_token"],
      redirect_uris: [`${inbox}/auth/callback`],
      post_logout_redirect_uris: [`${inbox}/`],
    },
  ],
  jwks: { keys: [{ ...key, kid: "test", alg: "RS256", use: "sig" }] },
  cookies: { keys: ["signs-the-cookies-of-the-provider"] },
  pkce: { required: () => true },
  ttl: { AccessToken: Number(seconds) },
  issueRefreshToken: () => true,
  rotateRefreshToken: true,
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub }) }),
  extraTokenClaims: (_, token) => ({ groups: [token.accountId.split("-")[0]] }),
  renderError: (context, out) => (context.body = out),
  // The library's own pages fetch a font from the internet.
  features: {
    devInteractions: { enabled: false },
    rpInitiatedLogout: {
      logoutSource(context, form) {
        context.body = html(
          `${form}<button form="op.logoutForm" name="logout" value="yes">Leave</button>`,
        );
      },
    },
    resourceIndicators: {
      enabled: true,
      useGrantedResource: () => true,
      getResourceServerInfo: () => ({
        audience: "reviews",
        scope: "openid",
        accessTokenFormat: "jwt",
      }),
    },
  },
});

async function interact(request, response) {
  const query = new URL(request.url, inbox).searchParams;
  const accountId = query.get("user");
  if (query.has("refuse")) {
    return provider.interactionFinished(request, response, {
      error: "access_denied",
      error_description: "<b>not today</b>",
    });
  }
  if (!accountId) {
    response.setHeader("Content-Type", "text/html");
    return response.end(
      html(
        '<form><label>User <input name="user"></label><button>Continue</button><button name="refuse">Refuse</button></form>',
      ),
    );
  }
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId, clientId: "inbox" });
  grant.addOIDCScope(params.scope);
  if (params.resource) grant.addResourceScope(params.resource, "openid");
  return provider.interactionFinished(request, response, {
    login: { accountId },
    consent: { grantId: await grant.save() },
  });
}

const standard = provider.callback();
let isBusy = false;
createServer((request, response) => {
  if (request.url === "/toggle-busy") {
    isBusy = !isBusy;
    return response.end();
  }
  if (isBusy && request.url === "/token")
    return response
      .writeHead(429, { "Content-Type": "application/json" })
      .end('{"error": "too_many_requests"}');
  return (request.url.startsWith("/interaction/") ? interact : standard)(request, response);
}).listen(Number(port), "127.0.0.1", () => console.log("listening"));
