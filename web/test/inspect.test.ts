import assert from "node:assert/strict";
import { forever } from "./support/provider";
import { scenario } from "./support/scenario";

scenario("the inspector shows another client's run: timeline, events and state", async (rig) => {
  const { provider, server, page, open, inspector } = rig;
  provider
    .reply({ call: "shipping", args: { task: "Look" } })
    .reply({ call: "order", args: { id: 7 } })
    .reply("Found.")
    .reply("Done.");
  await server.post("/v1/agents/support/runs", { prompt: "From the API", threadId: "a/b c?" });
  await open();
  await page.getByRole("link", { name: /From the API/ }).click();

  const rows = inspector.getByRole("listitem");
  await rows.first().waitFor();
  assert.deepEqual(await rows.locator(".name").allInnerTexts(), ["m", "shipping", "m", "order", "m", "m"]);
  assert.match(await rows.first().innerText(), /120 tokens · \$0\.0006 · \d/);
  await page.getByRole("tab", { name: "Events" }).click();
  await inspector.getByRole("button", { name: /SUBAGENT_STARTED/ }).click();
  await inspector.getByText('"parentToolCallId"').waitFor();
  await page.getByRole("tab", { name: "Events" }).press("ArrowRight");
  await inspector.getByText('"lastOrder": 7').waitFor();

  page.once("dialog", (dialog) => void dialog.accept());
  await rig.button("Delete thread").click();
  await page.getByText("None yet.").waitFor();
});

scenario("the inspector shows what was compacted", async ({ provider, server, page, open, inspector }) => {
  provider.reply("Hello Ada.").reply("Noted.").reply("The user is Ada.").reply("Ada.");
  for (const prompt of ["I am Ada", "I like rivers", "Who am I?"])
    await server.post("/v1/agents/forgetful/runs", { prompt, threadId: "t" });
  await open("#/thread?id=t");
  await page.getByRole("tab", { name: "Memory" }).click();
  assert.match(
    await inspector.getByRole("tabpanel").innerText(),
    /The user is Ada\.\s+Left out\s+User\s+I am Ada\s+Agent\s+Hello Ada\.$/,
  );
});

scenario("running runs are listed live, and can be stopped", async ({ provider, server, page, open, button }) => {
  provider.reply("Busy", forever);
  await open("#/running");
  await page.getByText("Nothing is running").waitFor();
  await server.post("/v1/agents/support/runs", { prompt: "In the background", background: true });
  await page.getByRole("list", { name: "Running threads" }).getByText("In the background").waitFor();
  await button("Stop").click();
  await page.getByText("Nothing is running").waitFor();
});

scenario("a webhook is tested, and what it missed is redelivered", async ({ provider, server, page, open, button }) => {
  provider.reply("Hello.").receiverStatus = 401;
  await server.post("/v1/agents/hooked/runs", { prompt: "Hi" });
  await open("#/webhooks");
  await button("Test hooked").click();
  await page.getByText("Failed", { exact: true }).waitFor();
  await button("Redeliver").click();
  await page.getByText("Parked").waitFor();

  provider.receiverStatus = 200;
  await button("Test hooked").click();
  await page.getByText("Accepted", { exact: true }).waitFor();
  await button("Redeliver").click();
  await page.getByText("Delivered", { exact: true }).waitFor();
});
