import type { Event } from "@ag-ui/core";
import { useSignal } from "@preact/signals";
import { memo } from "preact/compat";
import { get, runPath } from "../api/http";
import type { Run } from "../api/types";
import type { Session } from "../thread/session";
import { CodeBlock } from "../ui/code";
import { Fold, Problem } from "../ui/controls";
import { count } from "../ui/format";
import { useLoad } from "../ui/load";

const pageSize = 200;

/** The fields that say most about an event, best first. */
const telling = ["delta", "toolCallName", "stepName", "name", "message", "content"];

const field = (event: Event | undefined, name: string) => (event as Record<string, unknown> | undefined)?.[name];

/** Gathers neighbouring pieces of one text. */
function group(events: Event[]) {
  const groups: Event[][] = [];
  for (const event of events) {
    const last = groups.at(-1);
    const continues = ["type", "messageId", "toolCallId"].every((name) => field(event, name) === field(last?.[0], name));
    if (continues && typeof field(event, "delta") === "string") last?.push(event);
    else groups.push([event]);
  }
  return groups;
}

const Row = memo(
  ({ events }: { events: Event[] }) => {
    const says = (event: Event) => telling.map((name) => field(event, name)).find((value) => typeof value === "string");
    const summary = (
      <>
        <span class="name">{events[0]?.type}</span>
        {events.length > 1 && <span class="figure">×{events.length}</span>}
        <span class="gist">{events.slice(0, 20).map(says).join("").slice(0, 80)}</span>
      </>
    );
    const text = () =>
      events.length > 1 ? events.map((event) => JSON.stringify(event)).join("\n") : JSON.stringify(events[0], null, 2);
    return (
      <Fold class={field(events[0], "subagentRunId") ? "event nested" : "event"} summary={summary}>
        {() => <CodeBlock title="JSON" text={text()} wrap />}
      </Fold>
    );
  },
  (a, b) => a.events[0] === b.events[0] && a.events.length === b.events.length,
);

/** A run's events: as this page received them, or else as the thread's log tells them. */
export function Events({ session, run }: { session: Session; run: Run }) {
  const heard = session.heardRun.value === run.runId;
  const stored = useLoad(
    async () => (heard ? undefined : get<{ events: Event[] }>(runPath(session.thread, run.runId, "/events"))),
    [heard],
  );
  const events = heard ? session.heard.value.events : stored.value?.events;
  const shown = useSignal(pageSize);
  if (!events) return <Problem>{stored.error}</Problem>;
  const groups = group(events);
  return (
    <>
      <p class="muted">
        {count(events.length, "event")},{" "}
        {heard ? "as this page received them." : "replayed from the log with each message whole."}
      </p>
      <div class="events">
        {groups.slice(0, shown.value).map((each, i) => (
          <Row key={i} events={each} />
        ))}
      </div>
      {groups.length > shown.value && (
        <button class="link" onClick={() => (shown.value += pageSize)}>
          Show more
        </button>
      )}
    </>
  );
}
