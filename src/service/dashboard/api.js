// Asks the service. Addresses are relative, so that a proxy may add a prefix.

import { noteAnswer, noteRequest } from "./connection.js";
import { byId, setNote } from "./dom.js";

const PERIOD_MS = 1000;
const TIMEOUT_MS = 15000;
/** A slow answer is asked for less often, so that watching never takes much from the job. */
const REST_PER_WAIT = 4;
const LONGEST_REST_MS = 10000;

let signingIn = null;

export const hasToken = () => sessionStorage.getItem("token") !== null;

/** Gives the reply's `body`, and how long the job `took`. That leaves out any time spent signing in. */
async function request(path, { method = "GET", body, signal = new AbortController().signal }) {
  for (;;) {
    await signingIn;
    const token = sessionStorage.getItem("token");
    const start = performance.now();
    const response = await fetch(`v1/${path}`, {
      method,
      body: body && JSON.stringify(body),
      headers: token ? { Authorization: `Bearer ${token}` } : {},
      cache: "no-store",
      signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]),
    });
    if (response.ok) {
      return { body: response.status === 204 ? null : await response.json(), took: performance.now() - start };
    }
    if (response.status === 403 && token !== null) {
      await (signingIn ??= signIn("That token may only read. Enter the other one, or press Escape."));
      if (token !== sessionStorage.getItem("token")) continue;
    }
    if (response.status !== 401) {
      const { error } = await response.json().catch(() => ({}));
      throw Object.assign(new Error(error ?? `status ${response.status}`), { status: response.status });
    }
    if (token === sessionStorage.getItem("token")) signingIn ??= signIn(token !== null && "That token was refused.");
  }
}

/** Asks for a token, and tells of any `problem` with the last. */
function signIn(problem) {
  const dialog = byId("login");
  const input = byId("token");
  setNote(byId("refused"), problem);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      if (input.value && input.validity.valid) sessionStorage.setItem("token", input.value.trim());
      input.value = "";
      signingIn = null;
      resolve();
    };
  });
}

/** A route with those of its `parameters` that are not null. */
export function route(name, parameters) {
  return `${name}?${new URLSearchParams(Object.entries(parameters).filter(([, value]) => value !== null))}`;
}

/** Sends one request, and gives the reply's body. */
export async function send(method, path, body) {
  return (await request(path, { method, body })).body;
}

/** A failed request, in a sentence. */
export const explain = (error) => (error.status ? `The job answered: ${error.message}.` : "The job does not answer.");

/**
 * Keeps a part of the page current, while the page is visible. `path` gives what to ask for, or null if there is nothing.
 * `refuse` takes the job's refusal of that, and any other failure is the connection's. The function that it returns asks
 * at once, and drops any answer that is under way.
 */
export function poll(path, show, refuse = null) {
  let timer;
  let current;
  async function ask() {
    clearTimeout(timer);
    current?.abort();
    current = new AbortController();
    const { signal } = current;
    const wanted = path();
    if (document.hidden || wanted === null) return noteAnswer(ask, null);

    noteRequest(ask);
    const { body, took = 0, error } = await request(wanted, { signal }).catch((error) => ({ error }));
    if (signal.aborted) return;
    timer = setTimeout(ask, Math.min(Math.max(PERIOD_MS, REST_PER_WAIT * took), LONGEST_REST_MS));
    const isRefusal = refuse && [400, 404, 409].includes(error?.status);
    noteAnswer(ask, error && !isRefusal ? explain(error) : null);
    if (isRefusal) refuse(error);
    else if (!error) show(body);
  }
  document.addEventListener("visibilitychange", ask);
  return ask;
}
