import { Bot, MessageSquareOff, PanelRight, Trash2 } from "lucide-preact";
import { useLayoutEffect, useMemo } from "preact/hooks";
import { agents, findAgent, threadChanges } from "../api/catalog";
import { messageOf, request, threadPath } from "../api/http";
import { Composer } from "../chat/composer";
import { Conversation } from "../chat/conversation";
import { Scroller } from "../chat/scroller";
import { Welcome } from "../chat/welcome";
import { Inspector } from "../inspect/inspector";
import { inspecting, selectedRun } from "../inspect/selection";
import { Header } from "../shell/header";
import { newChatLink, type Route, threadLink } from "../shell/route";
import { textOf } from "../thread/items";
import type { Session } from "../thread/session";
import { newThread, openThread } from "../thread/sessions";
import { Empty, IconButton } from "../ui/controls";
import { titleOf } from "../ui/format";

/** The first agent that is nobody's sub-agent. */
function leadAgent() {
  const led = new Set(agents.value.flatMap((agent) => agent.agents.map(({ name }) => name)));
  return agents.value.find(({ name }) => !led.has(name)) ?? agents.value[0];
}

export function ChatPage({ at }: { at: Extract<Route, { page: "new" | "thread" }> }) {
  const session = useMemo(() => {
    if (at.page === "thread") return openThread(at.thread);
    const agent = findAgent(at.agent) ?? leadAgent();
    return agent && newThread(agent);
  }, [at]);
  if (session) return <Chat key={threadLink(session.thread)} session={session} fresh={at.page === "new"} />;
  return (
    <>
      <Header title="New chat" />
      <Empty icon={Bot} title="No agents">
        Add one under <code>agents</code> in <code>freshet.yaml</code>, and start the server again.
      </Empty>
    </>
  );
}

async function erase(session: Session) {
  if (!confirm("Delete this thread? That cannot be undone.")) return;
  try {
    await request(threadPath(session.thread), { method: "DELETE" });
    threadChanges.value++;
    location.replace(newChatLink(session.agent.value));
  } catch (error) {
    session.problem.value = messageOf(error);
  }
}

/** What a screen reader is told, since the conversation is silent while it streams. */
function Status({ session }: { session: Session }) {
  const idle = session.interrupts.value.length > 0 ? "A call needs your approval." : "Ready.";
  return (
    <p class="sr-only" role="status">
      {session.busy.value ? "Working." : idle}
    </p>
  );
}

function Chat({ session, fresh }: { session: Session; fresh: boolean }) {
  const agent = findAgent(session.agent.value);
  const questions = (session.transcript.lanes.value.get("") ?? []).filter((item) => item.kind === "user");
  const blank = questions.length === 0 && session.runs.value.length === 0;
  const heardRun = session.heardRun.value;

  // Before the paint, so that a reload finds the thread as soon as any of it shows.
  useLayoutEffect(() => {
    selectedRun.value = undefined;
    if (fresh && heardRun) location.hash = threadLink(session.thread);
  }, [heardRun]);

  if (blank && !fresh) {
    return (
      <>
        <Header title="Thread" />
        {session.phase.value !== "loading" && (
          <Empty icon={MessageSquareOff} title="This thread cannot be shown">
            {session.problem.value || "The server is not answering."} <a href={newChatLink()}>Start a new chat</a>
          </Empty>
        )}
      </>
    );
  }
  return (
    <div class={inspecting.value && !fresh ? "split inspecting" : "split"}>
      <div class="chat">
        <Header title={fresh ? "New chat" : titleOf(session.title.value || textOf(questions[0]?.content))}>
          {!fresh && (
            <>
              <span class="badge plain">{session.agent.value}</span>
              <IconButton icon={Trash2} label="Delete thread" onClick={() => void erase(session)} />
              <IconButton
                icon={PanelRight}
                label="Inspector"
                aria-expanded={inspecting.value}
                onClick={() => (inspecting.value = !inspecting.value)}
              />
            </>
          )}
        </Header>
        {blank && agent ? (
          <Welcome agent={agent} onAsk={(prompt) => void session.send(prompt)} />
        ) : (
          <Scroller turn={questions.at(-1)?.id}>
            <Conversation session={session} />
          </Scroller>
        )}
        <Status session={session} />
        <Composer session={session} schema={agent?.inputSchema} />
      </div>
      {inspecting.value && !fresh && <Inspector session={session} />}
    </div>
  );
}
