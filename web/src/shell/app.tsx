import { Unplug } from "lucide-preact";
import { loadCatalog, welcome } from "../api/catalog";
import { needsKey } from "../api/http";
import { ChatPage } from "../pages/chat";
import { KeyPage } from "../pages/key";
import { RunningPage } from "../pages/running";
import { WebhooksPage } from "../pages/webhooks";
import { Empty } from "../ui/controls";
import { useLoad } from "../ui/load";
import { Markdown } from "../ui/markdown";
import { menuOpen, route } from "./route";
import { Sidebar } from "./sidebar";

function Page() {
  const at = route.value;
  if (at.page === "running") return <RunningPage />;
  if (at.page === "webhooks") return <WebhooksPage />;
  return <ChatPage at={at} />;
}

export function App() {
  const { value: ready, error } = useLoad(() => loadCatalog().then(() => true), []);
  if (needsKey.value) return <KeyPage />;
  if (error) {
    return (
      <Empty icon={Unplug} title="The console could not start">
        {error} Reload the page to try again.
      </Empty>
    );
  }
  if (!ready) return null;
  return (
    <div class={menuOpen.value ? "app menu-open" : "app"} onKeyDown={({ key }) => key === "Escape" && (menuOpen.value = false)}>
      <button class="skip button" onClick={() => document.querySelector("main")?.focus()}>
        Skip to the page
      </button>
      <Sidebar />
      <div class="scrim" onClick={() => (menuOpen.value = false)} />
      <main tabIndex={-1}>
        {welcome.value.notice && (
          <div class="banner" role="note">
            <Markdown text={welcome.value.notice} />
          </div>
        )}
        <Page />
      </main>
    </div>
  );
}
