import assert from "node:assert/strict";
import { forever, gate } from "./support/provider";
import { scenario } from "./support/scenario";

scenario("Stop cancels the run and keeps what was said", async ({ provider, page, open, say, sees, settled, button }) => {
  provider.reply("Once upon ", forever).reply("The end.");
  await open();
  await say("A story");
  await sees("Once upon");
  await button("Stop").click();
  assert.match(await settled(), /Once upon\s+Stopped/);
  await page.reload();
  assert.match(await settled(), /Once upon\s+Stopped/);
  await say("Finish it");
  await sees("The end.");
});

scenario("a reload in the middle of an answer carries on", async ({ provider, page, open, say, sees, settled }) => {
  const pause = gate();
  provider.reply("First half, ", pause.wait, "second half.");
  await open();
  await say("Tell me");
  await sees("First half,");
  await page.reload();
  await sees("First half,");
  pause.open();
  assert.match(await settled(), /Tell me\s+First half, second half\.\s/);
  assert.equal(provider.requests.length, 1);
});

scenario("an answer outlasts a killed server, with no doubled text or tool", async (rig) => {
  const { provider, server, page, open, say, sees, settled } = rig;
  provider
    .reply({ call: "order", args: { id: 7 } })
    .reply("Lost words ", forever)
    .reply("The whole answer.");
  await open();
  await say("Where is it?");
  await sees("Lost words");
  await server.kill();
  await sees("Connection lost");
  await server.start();
  await sees("The whole answer.");
  assert.doesNotMatch(await settled(), /Lost words|Connection lost/);
  assert.equal(await page.getByRole("region", { name: "Tool order" }).count(), 1);
  assert.equal(await page.getByRole("alert").count(), 0);
});

scenario("looking at other pages keeps a run's stream open", async ({ provider, page, open, say, sees, settled }) => {
  const pause = gate();
  const streams: string[] = [];
  page.on("request", (request) => request.method() === "POST" && streams.push(new URL(request.url()).pathname));
  provider.reply("Going ", pause.wait, "on.");
  await open();
  await say("Take your time");
  await sees("Going");
  await page.getByRole("link", { name: "New chat" }).click();
  await page.getByRole("link", { name: "Running", exact: true }).click();
  await page.getByRole("list", { name: "Running threads" }).getByRole("link", { name: "Take your time" }).click();
  await sees("Going");
  pause.open();
  assert.match(await settled(), /Going on\./);
  assert.deepEqual(streams, ["/v1/agents/support/agui"]);
});
