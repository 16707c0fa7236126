import { useSignal } from "@preact/signals";
import { Activity, Square } from "lucide-preact";
import { listThreads, threadChanges } from "../api/catalog";
import { messageOf, post, threadPath } from "../api/http";
import type { ThreadHead } from "../api/types";
import { Header } from "../shell/header";
import { newChatLink, threadLink } from "../shell/route";
import { Badge, Empty, Problem } from "../ui/controls";
import { ago, dotted, titleOf } from "../ui/format";
import { useLoad } from "../ui/load";

const limit = 100;
const refreshMs = 1000;

export function RunningPage() {
  const { value, error } = useLoad(() => listThreads(limit, "running"), [threadChanges.value], refreshMs);
  const failure = useSignal("");
  const stop = (head: ThreadHead) =>
    post(threadPath(head, "/cancel")).then(
      () => threadChanges.value++,
      (cause: unknown) => (failure.value = messageOf(cause)),
    );
  return (
    <>
      <Header title="Running">
        {Boolean(value?.threads.length) && (
          <Badge tone="busy">{`${value?.threads.length ?? 0}${value?.more ? "+" : ""} now`}</Badge>
        )}
      </Header>
      <div class="page">
        <Problem>{error ?? failure.value}</Problem>
        {value?.threads.length === 0 ? (
          <Empty icon={Activity} title="Nothing is running">
            Runs appear here as they start, from any client. <a href={newChatLink()}>Start one in a chat</a>
          </Empty>
        ) : (
          <ul class="rows" aria-label="Running threads">
            {value?.threads.map((head) => (
              <li key={threadLink(head)}>
                <span class="pulse" />
                <div>
                  <a href={threadLink(head)}>{titleOf(head.title)}</a>
                  <small>{dotted(head.agent, head.user, ago(head.updatedAt))}</small>
                </div>
                <button class="button" onClick={() => void stop(head)}>
                  <Square class="solid" /> Stop
                </button>
              </li>
            ))}
          </ul>
        )}
      </div>
    </>
  );
}
