// The server is the only truth. Actions go to it one at a time, and the page shows what it answers.
import { shared, useLatest, useLayoutEffect, useRef, useState } from "./lib.js";

export const server = shared(null);
export const offline = shared(false);
export const saving = shared(0);
export const notice = shared(null);
export const question = shared(null);

const UNREACHABLE = "The workbench does not answer, so that was not saved. Is `picksort open` still running?";

/** Show a message for a while. An error stays until it is closed or replaced. */
export const say = (text, error = false) => notice.set({ text, error });

/** GET a path below `api/`, or POST if there is a body. */
export async function request(path, body, signal) {
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`api/${path}`, { signal, ...post }).catch(() => null);
  if (!response || response.status === 403) throw new Error(UNREACHABLE);
  const answer = await response.json().catch(() => ({}));
  if (response.ok) return answer;
  const error = new Error(answer.error ?? "picksort failed unexpectedly; the terminal has details.");
  throw Object.assign(error, { button: answer.button });
}

let queue = Promise.resolve();
let actions = 0;
let timer;

/** Resolves once every action so far has its answer. */
export const allSent = () => queue;

/** Ask before an action. Gives whether the user pressed `button`. */
const ask = (text, button) => new Promise((answer) => question.set({ text, button, answer }));

/**
 * Send an action. Gives the server's answer once it is saved, and shows its `message`; or null after telling
 * `onRefusal` why not. If the server has a question first, the action goes ahead only when the user agrees.
 */
export async function act(path, body = {}, onRefusal = (reason) => say(reason, true)) {
  saving.set(saving.get() + 1);
  const { answer, asked } = await (queue = queue.then(async () => {
    try {
      const answer = await request(path, body);
      actions += 1;
      if (answer.message) say(answer.message);
      else if (notice.get()?.error) notice.set(null);
      accept(answer);
      return { answer };
    } catch (error) {
      if (error.button) return { asked: error };
      onRefusal(error.message);
      return {};
    } finally {
      saving.set(saving.get() - 1);
    }
  }));
  if (asked && (await ask(asked.message, asked.button))) return act(`${path}?confirmed=true`, body, onRefusal);
  return answer ?? null;
}

function accept(state) {
  const before = server.get();
  if (JSON.stringify(state) !== JSON.stringify(before)) server.set(state);
  const busy = Object.values(state.jobs).some((job) => job.status === "running");
  clearTimeout(timer);
  timer = setTimeout(poll, busy ? 250 : 1000);
}

/** Follow the state, which jobs, new images and other tabs change too. */
export async function poll() {
  const asked = actions;
  const state = await request("state").catch(() => null);
  if (offline.get() !== !state) offline.set(!state);
  if (!state) timer = setTimeout(poll, 2000);
  else if (asked === actions) accept(state);
}

/** A value that changes whenever anything of these kinds does. */
export const revision = (...kinds) => kinds.map((kind) => server.get().revisions[kind] ?? 0).join(".");

/** The job of a kind, while it runs. */
export function running(kind) {
  const job = server.get().jobs[kind];
  return job?.status === "running" ? job : null;
}

/** The settings of a kind's latest job if it runs, failed or was stopped, for its form to show. */
export function jobSettings(kind) {
  const job = server.get().jobs[kind];
  return job && job.status !== "done" ? job.settings : {};
}

/**
 * The answer at a path, fetched again whenever `version` changes, one request at a time.
 * The last answer stays meanwhile; `fresh` says whether it is of this version. A null path fetches nothing.
 */
export function useResource(path, version = "", body = undefined) {
  const [held, setHeld] = useState({});
  const wanted = useLatest({ version, body });
  const refresh = useRef();
  useLayoutEffect(() => {
    const stop = new AbortController();
    let busy = false;
    refresh.current = async () => {
      if (busy || !path) return;
      busy = true;
      for (let asked; !stop.signal.aborted && asked?.version !== wanted.current.version;) {
        asked = wanted.current;
        const answer = await request(path, asked.body, stop.signal).then(
          (data) => ({ data }),
          (error) => ({ error: error.message }),
        );
        const { version } = asked;
        if (!stop.signal.aborted)
          setHeld((old) => ({ data: old.path === path ? old.data : undefined, path, version, ...answer }));
      }
      busy = false;
    };
    return () => stop.abort();
  }, [path]);
  useLayoutEffect(() => void refresh.current(), [path, version, offline.use()]);
  return path && held.path === path ? { ...held, fresh: held.version === version } : {};
}
