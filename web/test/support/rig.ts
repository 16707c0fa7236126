// A server on a mock provider, and a page on it.
import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Browser, BrowserContextOptions, Page } from "playwright-core";
import { Freshet } from "./freshet";
import { Provider } from "./provider";

export interface RigOptions extends BrowserContextOptions {
  /** Serves `freshet demo` in place of freshet.yaml. */
  demo?: boolean;
  /** The one API key that the server takes. */
  key?: string;
}

export type Rig = Awaited<ReturnType<typeof startRig>>;

export async function startRig(browser: Browser, { demo, key, ...context }: RigOptions = {}) {
  const provider = new Provider();
  await provider.start();
  const server = new Freshet(demo ? "demo" : "serve", { MOCK: provider.host });
  const yaml = await readFile(join(import.meta.dirname, "freshet.yaml"), "utf8");
  await writeFile(join(server.folder, "freshet.yaml"), key ? `${yaml}  apiKeys: [{name: shop, key: ${key}}]\n` : yaml);
  const page = await browser.newPage({ viewport: { width: 1360, height: 820 }, ...context });
  page.setDefaultTimeout(15_000);

  // Uncaught errors, and violations of the Content-Security-Policy.
  const faults: string[] = [];
  page.on("pageerror", (error) => faults.push(error.stack ?? error.message));
  page.on("console", (message) => {
    if (["error", "warning"].includes(message.type()) && !message.text().startsWith("Failed to load resource"))
      faults.push(message.text());
  });
  async function close() {
    await page.close();
    await server.kill();
    provider.close();
    assert.deepEqual(faults, []);
  }
  await server.start().catch(async (error: unknown) => {
    await close();
    throw error;
  });
  return { provider, server, page, close, open: (hash = "") => page.goto(`${server.url}/${hash}`), ...actions(page) };
}

function actions(page: Page) {
  const log = page.getByRole("log");
  const button = (name: string | RegExp) => page.getByRole("button", { name, exact: true });
  return {
    log,
    button,
    inspector: page.getByRole("complementary", { name: "Inspector" }),
    say: async (text: string) => {
      await page.getByLabel("Message", { exact: true }).fill(text);
      await button("Send").click();
    },
    /** Waits until the conversation has a text. */
    sees: (text: string) => log.getByText(text).last().waitFor(),
    /** Waits until no run is going on, and returns the conversation's text. */
    settled: async () => {
      await page.locator("[role=log][aria-busy=false]").waitFor();
      return log.innerText();
    },
  };
}
