// Asks the service, again and again. Addresses are relative, so that a proxy may add a prefix.

import { byId } from "./dom.js";

const PERIOD_MS = 1000;
const TIMEOUT_MS = 15000;
/** A slow answer is asked for less often, so that watching never takes much from the job. */
const REST_PER_WAIT = 4;
const LONGEST_REST_MS = 10000;

let signingIn = null;

async function get(route, query, signal) {
  for (;;) {
    await signingIn;
    const token = sessionStorage.getItem("token");
    const response = await fetch(`v1/${route}?${new URLSearchParams(query)}`, {
      headers: token ? { Authorization: `Bearer ${token}` } : {},
      cache: "no-store",
      signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]),
    });
    if (response.ok) return response.json();
    if (response.status !== 401) {
      const { error } = await response.json().catch(() => ({}));
      throw Object.assign(new Error(error ?? `status ${response.status}`), { status: response.status });
    }
    if (token === sessionStorage.getItem("token")) signingIn ??= signIn(token !== null);
  }
}

function signIn(wasRefused) {
  const [dialog, input] = [byId("login"), byId("token")];
  byId("refused").hidden = !wasRefused;
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      if (input.value && input.validity.valid) sessionStorage.setItem("token", input.value.trim());
      [input.value, signingIn] = ["", null];
      resolve();
    };
  });
}

/**
 * Keeps a part of the page current, while the page is visible. `query` gives the route's parameters,
 * or null if there is nothing to ask. The function that it returns asks at once, and drops any
 * answer that is under way.
 */
export function poll(route, query, show, fail) {
  let timer, current;
  async function ask() {
    clearTimeout(timer);
    current?.abort();
    const [{ signal }, parameters, start] = [(current = new AbortController()), query(), performance.now()];
    if (document.hidden || !parameters) return;
    const finish = await get(route, parameters, signal).then(
      (answer) => () => show(answer),
      (error) => () => fail(error),
    );
    if (signal.aborted) return;
    const rest = Math.min(REST_PER_WAIT * (performance.now() - start), LONGEST_REST_MS);
    timer = setTimeout(ask, Math.max(PERIOD_MS, rest));
    finish();
  }
  document.addEventListener("visibilitychange", ask);
  return ask;
}
