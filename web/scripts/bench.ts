// Streams an answer of 5,000 tokens into a thread of 500 messages, and reports
// the main thread's longest tasks from Chromium's own trace.
import { setTimeout } from "node:timers/promises";
import { launch } from "../test/support/browser";
import type { Piece } from "../test/support/provider";
import { startRig } from "../test/support/rig";

const limitMs = 100;
const section =
  "## A heading\n\nSome **bold** words, some `code` and a [link](https://example.com) in a sentence of ordinary length.\n\n" +
  "- one item\n- another item\n\n```go\nfunc main() { run() }\n```\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n";
const tokens =
  section
    .repeat(150)
    .match(/\S+\s+/g)
    ?.slice(0, 5000) ?? [];
const messages = Array.from({ length: 500 }, (_, i) =>
  i % 2 ? { id: `m${i}`, role: "assistant", content: section } : { id: `m${i}`, role: "user", content: `Question ${i}` },
).slice(0, -1);

const cases = [
  { name: "500 tokens/s", paced: true, expanded: false },
  { name: "500 tokens/s, all 500 messages drawn", paced: true, expanded: true },
  { name: "all at once", paced: false, expanded: false },
];

const browser = await launch();
for (const { name, paced, expanded } of cases) {
  const { provider, server, page, open, say, sees, settled, button, close } = await startRig(browser);
  provider.reply("Ready.");
  await server.post("/v1/agents/support/agui", { threadId: "long", runId: "first", messages });
  await open("#/thread?id=long");
  await sees("Ready.");
  while (expanded && (await page.locator(".earlier").count()) > 0) await button(/Show earlier/).dispatchEvent("click");

  // Nothing may query the page meanwhile: that would be measured too.
  const pieces = tokens.flatMap((token, i): Piece[] => (paced && i % 5 === 0 ? [token, () => setTimeout(10)] : [token]));
  const written = new Promise((resolve) => {
    const trace = () => browser.startTracing(page, { categories: ["disabled-by-default-devtools.timeline"] });
    provider.reply(
      () => setTimeout(500),
      trace,
      ...pieces,
      "The end.",
      () => setTimeout().then(resolve),
    );
  });
  await say("Write at length");
  await written;
  await setTimeout(3000);
  const tasks = mainThreadTasks(await browser.stopTracing());
  if (!(await settled()).includes("The end.")) throw new Error("The answer is not whole.");
  await close();

  const longest = (clock: "dur" | "tdur") => Math.round(Math.max(...tasks.map((task) => task[clock] ?? 0)) / 1000);
  console.log(
    `${name}: ${tokens.length} tokens; the longest task took ${longest("dur")} ms, and the busiest ${longest("tdur")} ms of CPU`,
  );
  if (longest("dur") > limitMs) process.exitCode = 1;
}
await browser.close();

interface TraceEvent {
  name: string;
  pid: number;
  tid: number;
  /** Microseconds by the clock, and of the thread's own time. */
  dur?: number;
  tdur?: number;
  args?: { name?: string };
}

function mainThreadTasks(trace: Buffer) {
  const { traceEvents } = JSON.parse(trace.toString()) as { traceEvents: TraceEvent[] };
  const thread = ({ pid, tid }: TraceEvent) => `${pid}/${tid}`;
  const main = new Set(traceEvents.filter((event) => event.args?.name === "CrRendererMain").map(thread));
  return traceEvents.filter((event) => event.name === "RunTask" && main.has(thread(event)));
}
