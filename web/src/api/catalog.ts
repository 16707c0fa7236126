// What the server has: who is calling, its agents and its threads.
import { signal } from "@preact/signals";
import { get, withQuery } from "./http";
import type { Agent, ThreadHead } from "./types";

export interface Welcome {
  notice?: string;
  prompts?: Record<string, { text: string; shows: string }[]>;
}

export const agents = signal<Agent[]>([]);
export const welcome = signal<Welcome>({});
export const caller = signal<{ id?: string; admin: boolean }>({ admin: false });

/** Goes up whenever this page has changed a thread, so that lists read again. */
export const threadChanges = signal(0);

export const findAgent = (name?: string) => agents.value.find((agent) => agent.name === name);

/** Reads pages until it has at least limit items. */
async function list<T>(name: string, query: Record<string, string | undefined>, limit = Infinity) {
  const items: T[] = [];
  let cursor: string | undefined;
  do {
    const page = await get<Record<string, T[]> & { nextCursor?: string }>(withQuery(`v1/${name}`, { ...query, cursor }));
    items.push(...(page[name] ?? []));
    cursor = page.nextCursor;
  } while (cursor && items.length < limit);
  return { items, more: Boolean(cursor) };
}

export async function loadCatalog() {
  [caller.value, welcome.value, { items: agents.value }] = await Promise.all([
    get<typeof caller.value>("v1/me"),
    get<Welcome>("console/welcome"),
    list<Agent>("agents", {}),
  ]);
}

/** Lists the threads of every store that an agent uses, newest first. */
export async function listThreads(limit: number, status?: "running") {
  const stores = [...new Set([undefined, ...agents.value.map((agent) => agent.store)])];
  const lists = await Promise.all(stores.map((store) => list<ThreadHead>("threads", { store, status }, limit)));
  const threads = lists.flatMap(({ items }, i) => items.map((head) => ({ ...head, store: stores[i] })));
  threads.sort((a, b) => Date.parse(b.updatedAt) - Date.parse(a.updatedAt));
  return { threads, more: lists.some(({ more }) => more) };
}
