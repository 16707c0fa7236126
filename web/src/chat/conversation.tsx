import { useComputed, useSignal } from "@preact/signals";
import { Activity, CircleStop, LoaderCircle } from "lucide-preact";
import { memo } from "preact/compat";
import { inspect } from "../inspect/selection";
import { type Exchange, exchangesOf } from "../thread/exchanges";
import type { Session } from "../thread/session";
import { Problem } from "../ui/controls";
import { cost, count, dotted, duration, isFields, sumUsage, tokens } from "../ui/format";
import { FieldList } from "./fields";
import { ItemView } from "./item";

/** How many exchanges are drawn at first, and added each time that the reader asks. */
const pageSize = 15;

export function Conversation({ session }: { session: Session }) {
  const exchanges = useComputed(() =>
    exchangesOf(session.transcript.lanes.value.get("") ?? [], session.runs.value, session.intervals.value),
  ).value;
  const hidden = useSignal(Math.max(0, exchanges.length - pageSize));
  const from = Math.max(0, Math.min(hidden.value, exchanges.length - pageSize));
  return (
    <div class="conversation" role="log" aria-label="Conversation" aria-busy={session.busy.value}>
      {from > 0 && (
        <button class="button earlier" onClick={() => (hidden.value = from - pageSize)}>
          Show earlier messages ({count(from, "turn")})
        </button>
      )}
      {exchanges.slice(from).map((exchange) => (
        <ExchangeView key={exchange.id} session={session} {...exchange} />
      ))}
      {session.busy.value && (
        <p class="working">
          <LoaderCircle class="spin" />
          {session.phase.value === "reconnecting" ? "Connection lost. Rejoining the run…" : "Working…"}
        </p>
      )}
    </div>
  );
}

const same = (a: unknown[], b: unknown[]) => a.length === b.length && a.every((item, i) => item === b[i]);

const ExchangeView = memo(
  ({ session, items, runs }: Exchange & { session: Session }) => {
    const last = runs.at(-1);
    // A stored conversation has only the fields that are text. The result has them all.
    const output = last?.finishReason === "stop" && isFields(last.output) ? last.output : undefined;
    return (
      <article class="exchange">
        {items.map(
          (item) => !(output && item.kind === "fields") && <ItemView key={item.kind + item.id} session={session} item={item} />,
        )}
        {output && <FieldList fields={Object.entries(output)} />}
        {last?.finishReason === "cancelled" ? (
          <p class="notice" title={last.error}>
            <CircleStop /> Stopped
          </p>
        ) : (
          <Problem>{last?.error}</Problem>
        )}
        {last?.status === "finished" && <Totals runs={runs} onClick={() => inspect(last.runId)} />}
      </article>
    );
  },
  (a, b) => same(a.items, b.items) && same(a.runs, b.runs),
);

function Totals({ runs, onClick }: Pick<Exchange, "runs"> & { onClick: () => void }) {
  const usage = sumUsage(runs.map((run) => run.usage));
  const ms = runs.reduce((sum, run) => sum + run.executionTime, 0);
  return (
    <button class="totals" title="Inspect this run" onClick={onClick}>
      <Activity /> <span class="sr-only">Inspect this run:</span> {dotted(duration(ms), tokens(usage), cost(usage.costUSD))}
    </button>
  );
}
