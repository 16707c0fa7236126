import { savedKey, switchKey } from "../api/http";
import { Brand } from "../shell/sidebar";
import { Problem } from "../ui/controls";

export function KeyPage() {
  return (
    <main class="key">
      <form
        onSubmit={(event) => {
          event.preventDefault();
          switchKey((new FormData(event.currentTarget).get("key") as string).trim());
        }}
      >
        <Brand />
        <h1>This server needs a key</h1>
        <p class="muted">
          Use one from <code>server.apiKeys</code> in its configuration, or a token that it accepts. The key is kept until you
          close this tab.
        </p>
        <Problem>{savedKey && "The server did not accept that key."}</Problem>
        <label>
          <span>API key or token</span>
          <input
            name="key"
            type="password"
            required
            autofocus
            autocomplete="off"
            pattern="[ -~]+"
            title="Letters, digits and punctuation"
          />
        </label>
        <button class="button primary">Continue</button>
      </form>
    </main>
  );
}
