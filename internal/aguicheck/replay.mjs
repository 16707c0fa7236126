// Reads sessions from stdin (see Session in aguicheck.go), plays each through the
// reference client, and prints what the clients hold in the end.
import { json } from "node:stream/consumers";
import { HttpAgent } from "@ag-ui/client";

const warnings = [];
console.warn = (...words) => warnings.push(words.join(" "));

const verdicts = [];
for (const [index, { messages, streams }] of (await json(process.stdin)).entries()) {
  let events;
  const agent = new HttpAgent({
    url: "recording",
    initialMessages: messages,
    fetch: async () =>
      new Response(events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(""), {
        headers: { "content-type": "text/event-stream" },
      }),
  });
  for (events of streams) {
    agent.pendingInterrupts = []; // rejoining answers nothing
    await agent.runAgent();
  }
  if (warnings.length > 0) throw new Error(`session ${index}: ${warnings.join("; ")}`);
  verdicts.push({ messages: agent.messages, state: agent.state });
}
console.log(JSON.stringify(verdicts));
