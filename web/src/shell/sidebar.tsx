import { useSignal } from "@preact/signals";
import { Activity, LogOut, type LucideIcon, Moon, SquarePen, Sun, Webhook } from "lucide-preact";
import { useEffect } from "preact/hooks";
import { caller, listThreads, threadChanges } from "../api/catalog";
import { savedKey, switchKey } from "../api/http";
import type { ThreadHead } from "../api/types";
import { catchUp } from "../thread/sessions";
import { IconButton } from "../ui/controls";
import { ago, titleOf } from "../ui/format";
import { useLoad } from "../ui/load";
import { menuOpen, newChatLink, route, threadLink } from "./route";
import { theme, toggleTheme } from "./theme";

const pageSize = 50;
const refreshMs = 5000;

export const Brand = () => (
  <span class="brand">
    <img src="console/icon.svg" alt="" /> Freshet
  </span>
);

function PageLink({ page, href, icon: Icon, text }: { page: string; href: string; icon: LucideIcon; text: string }) {
  return (
    <a href={href} aria-current={route.value.page === page ? "page" : undefined}>
      <Icon /> {text}
    </a>
  );
}

function ThreadLink({ head }: { head: ThreadHead }) {
  const at = route.value;
  const current = at.page === "thread" && threadLink(at.thread) === threadLink(head);
  return (
    <a href={threadLink(head)} aria-current={current ? "page" : undefined}>
      <span class="title">{titleOf(head.title)}</span>
      <small>
        <span>{head.agent}</span>
        {head.status === "idle" ? (
          <time dateTime={head.updatedAt}>{ago(head.updatedAt)}</time>
        ) : (
          <span class={head.status}>{head.status}</span>
        )}
      </small>
    </a>
  );
}

function Threads() {
  const limit = useSignal(pageSize);
  const { value, error } = useLoad(() => listThreads(limit.value), [limit.value, threadChanges.value], refreshMs);
  useEffect(() => value?.threads.forEach(catchUp), [value]);
  return (
    <nav class="threads" aria-label="Threads">
      <h2>Threads</h2>
      {error && <p>{error}</p>}
      {value?.threads.length === 0 && <p>None yet. Send a message to start one.</p>}
      {value?.threads.map((head) => (
        <ThreadLink key={threadLink(head)} head={head} />
      ))}
      {value?.more && (
        <button class="link" onClick={() => (limit.value += pageSize)}>
          Show more
        </button>
      )}
    </nav>
  );
}

export function Sidebar() {
  const dark = theme.value === "dark";
  return (
    <aside
      class="sidebar"
      aria-label="Menu"
      onClick={({ target }) => (target as Element).closest("a") && (menuOpen.value = false)}
    >
      <div class="bar">
        <Brand />
        <IconButton icon={dark ? Sun : Moon} label={dark ? "Use the light theme" : "Use the dark theme"} onClick={toggleTheme} />
      </div>
      <nav class="pages" aria-label="Pages">
        <PageLink page="new" href={newChatLink()} icon={SquarePen} text="New chat" />
        <PageLink page="running" href="#/running" icon={Activity} text="Running" />
        {caller.value.admin && <PageLink page="webhooks" href="#/webhooks" icon={Webhook} text="Webhooks" />}
      </nav>
      <Threads />
      {savedKey && (
        <footer>
          <span>{caller.value.id}</span>
          <IconButton icon={LogOut} label="Forget the key" onClick={() => switchKey(null)} />
        </footer>
      )}
    </aside>
  );
}
