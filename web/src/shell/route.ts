// Where the page is. It lives in the URL's fragment, so that a reload comes
// back to it and the server needs to know only "/".
import { signal } from "@preact/signals";
import { type ThreadRef, withQuery } from "../api/http";

export type Route =
  { page: "new"; agent?: string } | { page: "thread"; thread: ThreadRef } | { page: "running" } | { page: "webhooks" };

function parse(): Route {
  const [path, query] = location.hash.slice(2).split("?");
  const params = new URLSearchParams(query);
  const id = params.get("id");
  if (path === "thread" && id) return { page: "thread", thread: { id, store: params.get("store") ?? undefined } };
  if (path === "running" || path === "webhooks") return { page: path };
  return { page: "new", agent: params.get("agent") ?? undefined };
}

export const route = signal(parse());

/** Whether the sidebar covers the page, on a screen too narrow for both. */
export const menuOpen = signal(false);

export const threadLink = ({ id, store }: ThreadRef) => withQuery("#/thread", { id, store });
export const newChatLink = (agent?: string) => withQuery("#/", { agent });

addEventListener("hashchange", () => (route.value = parse()));
