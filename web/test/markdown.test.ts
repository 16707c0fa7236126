import assert from "node:assert/strict";
import { gate, pixel } from "./support/provider";
import { scenario } from "./support/scenario";

scenario(
  "hostile text stays text and loads nothing",
  async ({ provider, server, page, open, say, sees, settled, log, button }) => {
    const script = `<img src="http://${provider.host}/leak" onerror="document.title='owned'"><script>document.title='owned'</script>`;
    const hostile = [
      script,
      `<iframe src="http://${provider.host}/leak"></iframe><style>body{display:none}</style>`,
      "[a](javascript:alert(1)) [b](JaVaScRiPt&colon;alert(1)) [c](data:text/html,x) [d](/v1/threads) <vbscript:x>",
      `![plain](http://${provider.host}/leak) ![own](/v1/threads) ![up](/v1/threads/../media/A) ![ref][r]`,
      `[r]: https://${provider.host}/secret.png`,
      "```html onclick=x\n" + script + "\n```",
      "> ".repeat(3000) + "deep",
      "*a ".repeat(3000) + "b* ".repeat(3000),
      "[".repeat(20_000),
      "The end.",
    ].join("\n\n");
    provider.reply({ reasoning: script }, { call: "echo", args: { text: script } }).reply(hostile);

    const fetched: string[] = [];
    page.on("request", (request) => fetched.push(request.url()));
    await page.route(`https://${provider.host}/*`, (route) =>
      route.fulfill({ contentType: "image/png", body: Buffer.from(pixel, "base64") }),
    );
    await open();
    await say(script);
    await sees("The end.");
    assert.ok((await settled()).includes(script));
    await button("Reasoning").click();
    await page.getByRole("region", { name: "Tool echo" }).getByRole("button").click();

    assert.equal(await log.locator("img, script, iframe, style, [onerror], [onclick]").count(), 0);
    for (const link of await log.locator("a").all()) assert.match((await link.getAttribute("href")) ?? "", /^http:\/\/127/);
    assert.notEqual(await page.title(), "owned");
    assert.deepEqual(
      fetched.filter((url) => !url.startsWith(server.url) || url.includes("media")),
      [],
    );
    assert.deepEqual(provider.visits, []);

    await button(/Load image from/).click();
    await log.getByAltText("ref").evaluate((image: HTMLImageElement) => image.decode());
  },
);

scenario("Markdown that streams in pieces looks as it does whole", async ({ provider, open, say, sees, settled, log, page }) => {
  const text =
    "# Title\r\n\r\nA &amp; *b*\n\n1. one\n\n2. two\n   - inner\n\n```go\nx := 1\n\ny := 2\n```\n\n" +
    "| a | b |\n|--:|---|\n| 1 | 2 |\n\n> quoted\nlazily\n\nSetext\n---\n\nLast words.";
  const pause = gate();
  const frame = () => page.evaluate("new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)))");
  provider.reply(...(text.match(/[^]{1,3}/g) ?? []).flatMap((piece) => [piece, frame]), pause.wait);
  await open();
  await say("Write");
  await sees("Last words.");
  const streamed = await log.locator(".prose").innerHTML();
  pause.open();
  await settled();
  await page.reload();
  await settled();
  assert.equal(streamed, await log.locator(".prose").innerHTML());
  assert.match(
    streamed,
    /<h1>Title<\/h1><p>A &amp; <em>b<\/em><\/p><ol start="1">.*<td class="right">1<\/td>.*<h2>Setext<\/h2>/s,
  );
});
