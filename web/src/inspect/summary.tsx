import type { ComponentChildren } from "preact";
import type { Run, Usage } from "../api/types";
import { Badge, Problem, type Tone } from "../ui/controls";
import { cost, dotted, duration, label, tokens } from "../ui/format";
import { DeliveryBadge, describeDelivery } from "./delivery";

const endings: Record<string, [Tone, string]> = {
  running: ["busy", "Running"],
  stop: ["good", "Done"],
  interrupt: ["warn", "Paused"],
  tool_calls: ["warn", "Paused"],
  cancelled: ["plain", "Stopped"],
};

const Row = ({ name, children }: { name: string; children: ComponentChildren }) => (
  <div>
    <dt>{name}</dt>
    <dd>{children}</dd>
  </div>
);

const spending = (usage: Usage) =>
  dotted(`${usage.inputTokens.toLocaleString("en")} in`, `${usage.outputTokens.toLocaleString("en")} out`, cost(usage.costUSD));

/** A run's figures, around its timeline. */
export function Summary({ run, children }: { run: Run; children: ComponentChildren }) {
  const ending = run.finishReason ?? "running";
  const [tone, word] = endings[ending] ?? ["bad", label(ending)];
  return (
    <>
      <dl class="stats">
        <Row name="Status">
          <Badge tone={tone}>{word}</Badge>
        </Row>
        <Row name="Time">{duration(run.executionTime)}</Row>
        <Row name="Tokens">{tokens(run.usage)?.replace(/ tokens?/, "") ?? "Unknown"}</Row>
        <Row name="Cost">{cost(run.usage.costUSD) ?? <span class="muted">Unknown</span>}</Row>
      </dl>
      {tone === "bad" && <Problem>{run.error}</Problem>}
      {children}
      <h3>Tokens by agent</h3>
      <dl class="facts">
        {Object.entries({ [run.agent]: run.usage, ...run.usageByAgent }).map(([agent, usage]) => (
          <Row key={agent} name={agent}>
            {spending(usage)}
          </Row>
        ))}
      </dl>
      <h3>Run</h3>
      <dl class="facts">
        {run.model && <Row name="Model">{run.model}</Row>}
        {run.streaming && (
          <Row name="Webhook">
            {describeDelivery(run.streaming)} {run.streaming.status !== "delivered" && <DeliveryBadge delivery={run.streaming} />}
          </Row>
        )}
        {run.status === "finished" && <Row name="Ended">{new Date(run.timestamp).toLocaleString()}</Row>}
        <Row name="Id">
          <span class="mono">{run.runId}</span>
        </Row>
        {run.notices?.map((notice) => (
          <Row key={notice} name="Notice">
            {notice}
          </Row>
        ))}
      </dl>
    </>
  );
}
