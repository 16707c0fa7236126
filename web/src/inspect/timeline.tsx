import { Bot, Shrink, Sparkles, Wrench } from "lucide-preact";
import type { Interval, Run } from "../api/types";
import { cost, dotted, duration, tokens } from "../ui/format";

const icons = { run: Bot, agent: Bot, model: Sparkles, tool: Wrench, compaction: Shrink };

/** Puts each sub-agent's work right below the sub-agent. */
function nest(lanes: Map<string, Interval[]>, lane = "", depth = 0): { interval: Interval; depth: number }[] {
  return (lanes.get(lane) ?? []).flatMap((interval) => [
    { interval, depth },
    ...(interval.type === "agent" ? nest(lanes, interval.subagentRunId, depth + 1) : []),
  ]);
}

export function Timeline({ run, intervals }: { run: Run; intervals: Interval[] }) {
  const end = Date.parse(run.timestamp);
  const total = Math.max(run.executionTime, 1);
  const percent = (ms: number) => `${Math.min(Math.max(ms / total, 0), 1) * 100}%`;
  const work = intervals.filter(({ type }) => type !== "run");
  const rows = nest(Map.groupBy(work, (each) => (each.type === "agent" ? each.parentSubagentRunId : each.subagentRunId) ?? ""));
  if (rows.length === 0) return run.status === "running" && <p class="muted">Waiting for the model…</p>;
  return (
    <ol class="timeline" aria-label="Timeline">
      {rows.map(({ interval: { type, name, usage, failed, ...times }, depth }, i) => {
        const Icon = icons[type];
        const from = Date.parse(times.start);
        const ms = Math.max((times.end ? Date.parse(times.end) : end) - from, 0);
        return (
          <li key={i} class={failed ? "failed" : type} style={{ "--depth": depth }}>
            <Icon role="img" aria-label={type} />
            <span class="name" title={name}>
              {type === "model" ? name?.slice(name.indexOf("/") + 1) : (name ?? type)}
            </span>
            <span class="figure">{dotted(failed && "failed", usage && tokens(usage), cost(usage?.costUSD), duration(ms))}</span>
            <span class="track">
              <span style={{ flexBasis: percent(from - end + total) }} />
              <span style={{ flexBasis: percent(ms) }} />
            </span>
          </li>
        );
      })}
    </ol>
  );
}
