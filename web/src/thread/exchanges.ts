import type { Run, Interval } from "../api/types";
import type { Item } from "./items";

/** A user's message, all that answered it, and the runs that did: more than one if they paused for approval. */
export interface Exchange {
  id: string;
  items: Item[];
  runs: Run[];
}

export function exchangesOf(items: Item[], runs: Run[], intervals: Interval[]): Exchange[] {
  const exchanges: Exchange[] = [];
  const asked = new Map<string | undefined, Exchange>();
  let current: Exchange | undefined;
  for (const item of items) {
    if (!current || item.kind === "user") {
      exchanges.push((current = { id: item.id, items: [], runs: [] }));
      asked.set(item.id, current);
    }
    current.items.push(item);
    if (item.kind === "call" && item.result.peek()) asked.set(item.result.peek()?.id, current);
  }

  const inputs = new Map(
    intervals.filter((interval) => interval.type === "run").map((interval) => [interval.runId, interval.messageId]),
  );
  current = undefined;
  for (const run of runs) {
    const input = inputs.get(run.runId);
    if (input) current = asked.get(input); // none if the message has been taken back
    current?.runs.push(run);
  }
  return exchanges;
}
