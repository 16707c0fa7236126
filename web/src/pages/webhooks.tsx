import { useSignal } from "@preact/signals";
import { RefreshCw, Webhook } from "lucide-preact";
import { agents, findAgent, listThreads } from "../api/catalog";
import { agentPath, get, isNotFound, messageOf, post, threadPath } from "../api/http";
import type { Delivery, ThreadHead } from "../api/types";
import { DeliveryBadge, describeDelivery } from "../inspect/delivery";
import { Header } from "../shell/header";
import { threadLink } from "../shell/route";
import { Badge, Empty, IconButton, Problem } from "../ui/controls";
import { count, dotted, duration, titleOf } from "../ui/format";
import { useLoad } from "../ui/load";

const maxThreads = 20;

async function deliveriesOf(head: ThreadHead) {
  try {
    const { deliveries } = await get<{ deliveries: Delivery[] }>(threadPath(head, "/deliveries"));
    return deliveries.map((delivery, i) => ({ head, delivery, run: i + 1 })).reverse();
  } catch (error) {
    if (isNotFound(error)) return []; // deleted since it was listed
    throw error;
  }
}

async function recentDeliveries() {
  const { threads } = await listThreads(10 * maxThreads);
  const hooked = threads.filter((head) => findAgent(head.agent)?.webhook).slice(0, maxThreads);
  return (await Promise.all(hooked.map(deliveriesOf))).flat();
}

/** Keeps what came of an action, and whether it is under way. */
function useAction(act: () => Promise<{ ok: boolean; message: string }>) {
  const state = useSignal<{ busy?: true; ok?: boolean; message?: string }>({});
  async function start() {
    state.value = { busy: true };
    state.value = await act().catch((error: unknown) => ({ ok: false, message: messageOf(error) }));
  }
  return [state.value, () => void start()] as const;
}

function Receiver({ agent }: { agent: string }) {
  const [{ busy, ok, message }, test] = useAction(async () => {
    const result = await post<{ ok: boolean; message: string; durationMs: number }>(agentPath(agent, "/webhook/test"));
    return { ok: result.ok, message: dotted(result.message, duration(result.durationMs)) };
  });
  return (
    <li>
      <Webhook />
      <div>
        <strong>{agent}</strong>
        <small role="status">{message ?? "Test posts one batch without events."}</small>
      </div>
      {message && <Badge tone={ok ? "good" : "bad"}>{ok ? "Accepted" : "Failed"}</Badge>}
      <button class="button" disabled={busy} aria-label={`Test ${agent}`} onClick={test}>
        Test
      </button>
    </li>
  );
}

function Deliveries() {
  const reads = useSignal(0);
  const { value: rows, error } = useLoad(recentDeliveries, [reads.value]);
  const [{ busy, message }, redeliver] = useAction(async () => {
    const { deliveries } = await post<{ deliveries: Delivery[] }>("v1/webhooks/redeliver");
    const left = deliveries.filter((delivery) => delivery.status !== "delivered").length;
    reads.value++;
    const outcome = `Tried ${count(deliveries.length, "run")} again: ${left > 0 ? `${left} still undelivered` : "all delivered"}.`;
    return { ok: left === 0, message: deliveries.length > 0 ? outcome : "Nothing was waiting to be delivered." };
  });
  return (
    <section aria-label="Deliveries">
      <header>
        <div>
          <h2>Deliveries</h2>
          <small role="status">{message ?? `One for each run of the latest ${maxThreads} threads.`}</small>
        </div>
        <IconButton icon={RefreshCw} label="Refresh" onClick={() => reads.value++} />
        <button class="button" disabled={busy} title="Try all that is undelivered again now" onClick={redeliver}>
          Redeliver
        </button>
      </header>
      <Problem>{error}</Problem>
      <ul class="rows">
        {rows?.length === 0 && <li class="muted">None yet. Run one of the agents above.</li>}
        {rows?.map(({ head, delivery, run }) => (
          <li key={threadLink(head) + delivery.runId}>
            <div>
              <a href={threadLink(head)}>{titleOf(head.title)}</a>
              <small>{dotted(head.agent, `run ${run}`, describeDelivery(delivery))}</small>
            </div>
            <DeliveryBadge delivery={delivery} />
          </li>
        ))}
      </ul>
    </section>
  );
}

export function WebhooksPage() {
  const hooked = agents.value.filter((agent) => agent.webhook);
  return (
    <>
      <Header title="Webhooks" />
      {hooked.length === 0 ? (
        <Empty icon={Webhook} title="No agent has a webhook">
          Give an agent <code>{"webhook: {url: …}"}</code> in <code>freshet.yaml</code> to have its events posted there.
        </Empty>
      ) : (
        <div class="page">
          <section aria-label="Receivers">
            <header>
              <h2>Receivers</h2>
            </header>
            <ul class="rows">
              {hooked.map(({ name }) => (
                <Receiver key={name} agent={name} />
              ))}
            </ul>
          </section>
          <Deliveries />
        </div>
      )}
    </>
  );
}
