// The services' REST routes, called as the signed-in user.

import { settings } from "../base/router.js";
import { request } from "./http.js";
import { loadSession, token } from "./session.js";

function service(root) {
  return async (method, path, { query = {}, body } = {}) => {
    const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
    const url = `${root}${path}?${search}`;
    const send = async () =>
      request(method, url, { body, headers: { Authorization: `Bearer ${await token()}` } });
    try {
      return await send();
    } catch (error) {
      if (error.status !== 401) throw error;
      await loadSession();
      return send();
    }
  };
}

export const api = service(`${settings.prefix}/api`);
export const reviewApi = service(`${settings.prefix}/api/review`);
export const toolsApi = service(`${settings.toolsUrl}/api/tools`);
