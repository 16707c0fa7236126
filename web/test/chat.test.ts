import assert from "node:assert/strict";
import { gate, pixel } from "./support/provider";
import { scenario } from "./support/scenario";

const png = { name: "dot.png", mimeType: "image/png", buffer: Buffer.from(pixel, "base64") };

scenario("a chat shows reasoning, a tool and a live sub-agent, also after a reload", async (rig) => {
  const { provider, page, open, say, sees, settled, button } = rig;
  const pause = gate();
  provider
    .reply({ reasoning: "Look it up first." }, { call: "order", args: { id: 7 } })
    .reply({ call: "shipping", args: { task: "When?" } })
    .reply("It arrives ", pause.wait, "tomorrow.")
    .reply("Your **jacket** is on its way.");
  await open();
  await say("Where is order 7?");
  const subagent = page.getByRole("region", { name: "Sub-agent shipping" });
  await subagent.getByText("It arrives").waitFor();
  pause.open();

  for (const reload of [false, true]) {
    if (reload) await page.reload();
    await sees("is on its way");
    assert.match(await settled(), /480 tokens · \$0\.0024/);
    assert.equal(await rig.log.locator("strong").innerText(), "jacket");
    assert.match(await subagent.innerText(), /It arrives tomorrow\./);
    await button("Reasoning").click();
    await sees("Look it up first.");
    const tool = page.getByRole("region", { name: "Tool order" });
    await tool.getByRole("button").click();
    assert.match(await tool.innerText(), /\d+ ms[^]*"id": 7[^]*"item": "rain jacket"/);
  }
});

scenario("calls are approved, edited and refused, in a sub-agent and across a reload", async (rig) => {
  const { provider, page, open, say, sees, settled } = rig;
  provider
    .reply({ call: "shipping", args: { task: "Refund all" } })
    .reply(...[1, 2, 3].map((id) => ({ call: "refund", args: { id } })))
    .reply("Two done.")
    .reply("That is settled.");
  await open();
  await say("Refund my orders");
  await sees("Needs approval");
  await page.reload();

  const card = (n: number) => page.getByRole("region", { name: "Tool refund" }).nth(n);
  const press = (n: number, name: string) => card(n).getByRole("button", { name, exact: true }).click();
  await press(0, "Approve");
  await press(1, "Edit…");
  await card(1).getByRole("textbox").fill("{oops");
  await press(1, "Approve as edited");
  await sees("must be a JSON object");
  await card(1).getByRole("textbox").fill('{"id": 22}');
  await press(1, "Approve as edited");
  await press(2, "Refuse…");
  await card(2).getByRole("textbox").fill("too late");
  await press(2, "Refuse");

  await sees("That is settled.");
  await settled();
  assert.match(provider.requests[2] ?? "", /refunded order 1.*refunded order 22.*too late/);
  assert.match(await card(1).innerText(), /id: 22\s+Edited/);
});

scenario("a signature has a form, and its fields fill in", async ({ provider, page, open, sees, settled, button, log }) => {
  const pause = gate();
  provider.reply("Reply: So sorry about ", pause.wait, 'that.\nUrgency: high\nTags: ["damage", "express"]');
  await open("#/?agent=triage");
  await page.getByLabel("Complaint").fill("It is torn");
  await page.getByLabel("Order").fill("7");
  await page.getByLabel("Photo").setInputFiles(png);
  await button("Run").click();
  await sees("So sorry");
  assert.equal(await log.getByLabel("not written yet").count(), 2);
  pause.open();

  const whole = /Reply\s+So sorry about that\.\s+Urgency\s+high\s+Tags\s+damage\s+express/;
  assert.match(await settled(), whole);
  assert.match(provider.requests[0] ?? "", /Complaint: It is torn.*Order: 7.*data:image\/png/);
  await page.reload();
  assert.match(await settled(), whole);
  await log.getByAltText("dot.png").waitFor();
});

scenario(
  "with a key: the page asks for it, sends attachments and shows generated images",
  async ({ provider, page, open, say, sees, button, log }) => {
    provider.reply({ call: "imageGenerate", args: { prompt: "a dot" } }).reply("Here it is.");
    await open();
    await page.getByLabel("API key").fill("wrong");
    await button("Continue").click();
    await page.getByText("did not accept that key").waitFor();
    await page.getByLabel("API key").fill("a-key-that-is-long-enough-for-a-test");
    await button("Continue").click();

    await page.locator("input[type=file]").setInputFiles(png);
    await button("Remove dot.png").waitFor();
    await say("Paint one like this");
    await sees("Here it is.");
    assert.ok(provider.requests[0]?.includes(pixel));
    await log.locator("img[src^='blob:']").evaluate((image: HTMLImageElement) => image.decode());
    assert.equal(await page.getByRole("link", { name: "Webhooks" }).count(), 0);
  },
  { key: "a-key-that-is-long-enough-for-a-test" },
);

scenario(
  "an agent that trusts its client keeps its history, in a store of its own",
  async ({ provider, page, open, say, sees }) => {
    provider.reply("Hello Ada.").reply("You are Ada.");
    await open("#/?agent=trusting");
    await say("I am Ada");
    await sees("Hello Ada.");
    await page.getByRole("link", { name: /I am Ada/ }).waitFor();
    await page.reload();
    await sees("Hello Ada.");
    await say("Who am I?");
    await sees("You are Ada.");
    assert.match(provider.requests[1] ?? "", /I am Ada.*Hello Ada.*Who am I/);
  },
);

scenario("a chat with an agent that stores nothing stays on the page", async ({ provider, page, open, say, sees, settled }) => {
  provider.reply("One.").reply("Two.");
  await open("#/?agent=stateless");
  await say("First");
  await sees("One.");
  await settled();
  await say("Second");
  await sees("Two.");
  assert.match(await settled(), /First\s+One\.[^]*Second\s+Two\./);
  assert.equal(await page.getByRole("alert").count(), 0);
});

scenario("a failed run says why, and a message that was not taken stays in the box", async (rig) => {
  const { server, page, open, say, sees, settled } = rig;
  await open();
  await say("Hello");
  await sees("the script has run out");
  await settled();
  assert.equal(await page.getByText("the script has run out").count(), 2, "once in the chat and once in the inspector");

  await server.kill();
  await say("Anyone there?");
  await page.getByRole("alert").getByText("cannot be reached").waitFor();
  assert.equal(await page.getByLabel("Message", { exact: true }).inputValue(), "Anyone there?");
  assert.doesNotMatch(await settled(), /Anyone there/);
});
