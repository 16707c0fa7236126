// Drives the app in Chromium, with the real React package and the real binary.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { chromium } from "playwright-core";
import * as servers from "./servers";

await test("a CopilotKit app on Freshet", async (t) => {
  const folder = await mkdtemp(join(tmpdir(), "freshet-copilotkit-"));
  const binary = servers.buildFreshet(folder);
  const replies: servers.Reply[] = [];
  const requests: string[] = [];
  const model = await servers.model(replies, requests);
  const app = await servers.app(() => freshet.url);
  const env = { ANTHROPIC_BASE_URL: model.url, ANTHROPIC_API_KEY: "test-key", APP_ORIGIN: app.url };
  let freshet = await servers.freshet(binary, folder, "127.0.0.1:0", env);
  t.after(async () => {
    await freshet.kill();
    for (const { server } of [model, app]) server.close().closeAllConnections();
    await rm(folder, { recursive: true });
  });

  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
    args: ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });
  t.after(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 900, height: 1600 } });
  page.setDefaultTimeout(20_000);
  const problems: string[] = [];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (message) => {
    if (message.type() === "error") problems.push(message.text());
  });
  await page.route(
    (url) => url.hostname !== "127.0.0.1",
    (route) => {
      problems.push(`a request to ${route.request().url()}`);
      return route.abort();
    },
  );

  const messages = page.getByTestId("copilot-message-list");
  const transcript = () => page.getByTestId(/^copilot-(user|assistant)-message$/).allTextContents();
  const shows = (text: string) => messages.getByText(text, { exact: true }).waitFor();
  const lastRequest = () => requests.at(-1) ?? "";
  const idle = () => page.locator('[data-copilot-running="false"]').waitFor();
  const say = async (text: string, ...script: servers.Reply[]) => {
    replies.push(...script);
    await idle();
    await page.getByTestId("copilot-chat-textarea").fill(text);
    await page.getByTestId("copilot-send-button").click();
  };

  // Each step goes on from the last, so a failure skips the rest.
  let skip = false;
  const step = (name: string, act: () => Promise<void>) =>
    t.test(name, { skip }, async () => {
      skip = true;
      await act();
      skip = false;
    });

  await step("streams an answer", async () => {
    const connected = page.waitForResponse(/\/connect$/);
    await page.goto(app.url);
    await connected;
    await say("Hello", ["Welcome", shows("Welcome").then(() => " to the shop.")]);
    await shows("Welcome to the shop.");
  });

  await step("runs a frontend tool, and shows the model the page's context", async () => {
    await say("I want boots", { call: "addToBasket", input: { item: "boots" } }, ["They are in your basket."]);
    await shows("They are in your basket.");
    assert.equal(await page.locator("output").textContent(), "Basket: boots");
    assert.match(lastRequest(), /basket:\\n\[\\"boots\\"\].*"tool_result".*added/);
  });

  await step("asks for approval, also after a reload", async () => {
    await say("Refund order 7", { call: "refund", input: { id: 7 } }, ["Your money is on its way."]);
    await page.getByRole("button", { name: "Approve" }).waitFor();
    await page.reload();
    await page.getByRole("button", { name: "Approve" }).click();
    await shows("Your money is on its way.");
    assert.match(lastRequest(), /refunded order 7/);

    await say("And order 8", { call: "refund", input: { id: 8 } }, ["I have left it."]);
    await page.getByRole("button", { name: "Refuse" }).click();
    await shows("I have left it.");
    assert.doesNotMatch(lastRequest(), /refunded order 8/);
  });

  await step("stops an answer", async () => {
    await say("A long story", ["Once upon", new Promise(() => undefined)]);
    await shows("Once upon");
    await page.getByTestId("copilot-send-button").click();
    await idle();
  });

  await step("carries on with an answer after a reload", async () => {
    const rest = page.waitForEvent("load").then(async () => {
      await shows("Rain is");
      return " coming.";
    });
    await say("The weather?", ["Rain is", rest]);
    await shows("Rain is");
    await page.reload();
    await shows("Rain is coming.");
    await idle();
  });

  await step("keeps its history when the server is killed", async () => {
    const before = await transcript();
    await freshet.kill();
    freshet = await servers.freshet(binary, folder, new URL(freshet.url).host, env);
    await page.reload();
    await shows("Rain is coming.");
    assert.deepEqual(await transcript(), before);
    assert.equal(await page.locator("output").textContent(), "Basket: empty", "a past call ran again");

    await say("Thanks", ["You are welcome."]);
    await shows("You are welcome.");
    assert.match(lastRequest(), /Hello.*boots.*refunded order 7.*Rain is coming.*Thanks/);
  });

  assert.deepEqual(problems, []);
});
