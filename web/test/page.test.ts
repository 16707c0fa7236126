import assert from "node:assert/strict";
import type { Request } from "playwright-core";
import { scenario } from "./support/scenario";

scenario("the first load is under 300 KB, all of it from the server", async ({ server, page, open, button }) => {
  const requests: Request[] = [];
  page.on("request", (request) => requests.push(request));
  await open();
  await button("Send").waitFor();
  let bytes = 0;
  for (const request of requests) {
    assert.ok(request.url().startsWith(server.url), request.url());
    const { responseBodySize, responseHeadersSize } = await request.sizes();
    bytes += responseBodySize + responseHeadersSize;
  }
  console.log(`first load: ${bytes} bytes`);
  assert.ok(bytes > 100_000 && bytes < 300_000, `${bytes} bytes`);
});

scenario(
  "the demo says that it is scripted, and works at phone width",
  async ({ page, open, sees, settled, button, inspector }) => {
    await open();
    await page.getByText("The model here is scripted").waitFor();
    await button(/Please refund order 7/).click();
    await button("Approve").click();
    await sees("refunded order 7");
    await settled();
    assert.equal(await page.evaluate("document.querySelector('.scroller').scrollWidth"), 360);
    await button("Inspector").click();
    await inspector.getByText(/[1-9]\d* events delivered\s*$/).waitFor();

    await button("Close the inspector").click();
    await button("Menu").click();
    await page.getByRole("link", { name: "New chat" }).click();
    await page.getByRole("link", { name: "triage", exact: true }).click();
    await button(/My jacket/).click();
    await sees("replacement");
  },
  { demo: true, viewport: { width: 360, height: 740 } },
);

scenario("a keyboard is enough to ask and to approve", async ({ provider, page, open, sees, settled, button }) => {
  provider.reply({ call: "refund", args: { id: 7 } }).reply("Done.");
  await open();
  await page.locator("textarea:focus").waitFor();
  await page.keyboard.type("Refund");
  await page.keyboard.press("Shift+Enter");
  await page.keyboard.type("please");
  await page.keyboard.press("Enter");
  await sees("Needs approval");
  await settled();
  for (let i = 0; i < 2; i++) await page.keyboard.press("Shift+Tab");
  await button("Approve").and(page.locator(":focus")).press("Enter");
  await sees("Done.");
  assert.match(provider.requests[0] ?? "", /Refund\\nplease/);
});
