import { Shrink } from "lucide-preact";
import type { Interval } from "../api/types";
import { type Item, textOf } from "../thread/items";
import type { Session } from "../thread/session";
import { Empty, Fold } from "../ui/controls";
import { count, dotted, gist } from "../ui/format";
import { Markdown } from "../ui/markdown";

interface Line {
  id: string;
  who: string;
  text: string;
}

/** The stored messages behind an item. */
function linesOf(item: Item): Line[] {
  switch (item.kind) {
    case "user":
      return [{ id: item.id, who: "User", text: textOf(item.content) }];
    case "text":
      return [{ id: item.id, who: "Agent", text: item.text.peek() }];
    case "fields":
      return [
        { id: item.id, who: "Agent", text: [...item.fields.peek().values()].map((field) => String(field.peek())).join(" ") },
      ];
    case "call": {
      const result = item.result.peek();
      return result ? [{ id: result.id, who: item.name, text: result.text }] : [];
    }
    default:
      return [];
  }
}

function Lines({ title, lines }: { title: string; lines: Line[] }) {
  if (lines.length === 0) return null;
  return (
    <>
      <h3>{title}</h3>
      <dl class="facts lines">
        {lines.map(({ id, who, text }) => (
          <div key={id}>
            <dt>{who}</dt>
            <dd>{gist(text)}</dd>
          </div>
        ))}
      </dl>
    </>
  );
}

function Compaction({ session, compaction }: { session: Session; compaction: Interval }) {
  const lines = (session.transcript.lanes.value.get(compaction.subagentRunId ?? "") ?? []).flatMap(linesOf);
  const kept = new Set(compaction.kept);
  const before = lines.slice(0, lines.findLastIndex(({ id }) => kept.has(id)) + 1);
  return (
    <>
      {compaction.summary && [<h3>Summary that the model reads</h3>, <Markdown text={compaction.summary} />]}
      <Lines title="Left out" lines={before.filter(({ id }) => !kept.has(id))} />
      <Lines title="Shortened" lines={before.filter(({ id }) => compaction.shortened?.includes(id))} />
    </>
  );
}

/** Each time that the model's context was made smaller, latest first. */
export function Memory({ session }: { session: Session }) {
  const compactions = session.intervals.value.filter(({ type }) => type === "compaction").reverse();
  if (compactions.length === 0) {
    return (
      <Empty icon={Shrink} title="Nothing has been compacted">
        When the thread outgrows the agent's memory, what the model no longer sees is listed here.
      </Empty>
    );
  }
  return compactions.map((compaction, i) => {
    const run = session.runs.value.findIndex(({ runId }) => runId === compaction.runId) + 1;
    const kept = `${count(compaction.kept?.length ?? 0, "message")} kept`;
    const summary = [
      <Shrink />,
      <span class="name">Run {run}</span>,
      <span class="gist">{dotted(kept, compaction.summary && "summarised")}</span>,
    ];
    return (
      <Fold key={compactions.length - i} class="compaction" summary={summary} open={i === 0}>
        {() => <Compaction session={session} compaction={compaction} />}
      </Fold>
    );
  });
}
