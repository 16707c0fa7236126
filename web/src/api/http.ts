// Requests to the server that the page came from. Paths are relative, so the
// console also works behind a prefix.
import { signal } from "@preact/signals";

const keyName = "freshet.key";

/** The caller's API key or token. It lasts as long as the tab. */
export const savedKey = sessionStorage.getItem(keyName);

/** Whether the server has refused a request for want of a valid key. */
export const needsKey = signal(false);

/** Starts afresh with another key, so that nothing read with the last one stays. */
export function switchKey(key: string | null) {
  if (key === null) sessionStorage.removeItem(keyName);
  else sessionStorage.setItem(keyName, key);
  location.reload();
}

export class ApiError extends Error {
  constructor(
    message: string,
    /** Zero if no answer came. */
    readonly status: number,
  ) {
    super(message);
  }
}

export const isNotFound = (error: unknown) => error instanceof ApiError && error.status === 404;

/** Whether the same request would get the same refusal again. */
export const isRefusal = (error: unknown) =>
  error instanceof ApiError && error.status >= 400 && error.status < 500 && error.status !== 429;

export const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error));

/** Fetches with the key, and turns a problem document into an error. */
export async function request(path: string, init: RequestInit = {}): Promise<Response> {
  const headers = new Headers(init.headers);
  if (savedKey) headers.set("Authorization", `Bearer ${savedKey}`);
  const response = await fetch(path, { ...init, headers }).catch(() => {
    throw new ApiError("The server cannot be reached.", 0);
  });
  if (response.ok) return response;
  if (response.status === 401) needsKey.value = true;
  const problem = (await response.json().catch(() => ({}))) as { detail?: string };
  throw new ApiError(problem.detail ?? `The server answered with status ${response.status}.`, response.status);
}

export const get = async <T>(path: string) => (await (await request(path)).json()) as T;

export async function post<T>(path: string, body: object = {}) {
  const init = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return (await (await request(path, init)).json()) as T;
}

type Query = Record<string, string | undefined>;

/** Adds the parameters that have a value. */
export function withQuery(path: string, query: Query) {
  const given = Object.entries(query).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return given.length > 0 ? `${path}?${new URLSearchParams(given).toString()}` : path;
}

/** A thread, and the named store that holds it unless that is the default one. */
export interface ThreadRef {
  id: string;
  store?: string;
}

export const threadPath = ({ id, store }: ThreadRef, rest = "", query: Query = {}) =>
  withQuery(`v1/threads/${encodeURIComponent(id)}${rest}`, { store, ...query });

export const runPath = (thread: ThreadRef, runId: string, rest = "") =>
  threadPath(thread, `/runs/${encodeURIComponent(runId)}${rest}`);

export const agentPath = (agent: string, rest: string) => `v1/agents/${encodeURIComponent(agent)}${rest}`;
