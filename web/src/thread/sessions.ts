// The threads that this page holds open. A run is cancelled soon after its
// last client leaves, so looking at another thread must not close its stream.
import { randomUUID } from "@ag-ui/client";
import type { ThreadRef } from "../api/http";
import type { Agent, ThreadHead } from "../api/types";
import { Session } from "./session";

/** Browsers allow six HTTP/1.1 connections to a server, and the page needs some for the rest. */
const maxStreams = 4;

/** Most recently viewed last. */
let held: Session[] = [];

function hold(session: Session) {
  const others = held.filter((other) => other !== session && other.busy.peek());
  for (const oldest of others.splice(0, others.length - maxStreams + 1)) oldest.close();
  held = [...others, session];
  return session;
}

const find = ({ id, store }: ThreadRef) => held.find(({ thread }) => thread.id === id && thread.store === store);

export function openThread(thread: ThreadRef) {
  const known = find(thread);
  const session = hold(known ?? new Session(thread));
  if (!known) void session.sync();
  return session;
}

export function newThread(agent: Agent) {
  const session = new Session({ id: randomUUID(), store: agent.store });
  session.agent.value = agent.name;
  return hold(session);
}

export const catchUp = (head: ThreadHead) => find(head)?.catchUp(head.updatedAt);
