// Posts the input on stdin to a URL with a client from before AG-UI 1.0, and
// prints what it holds afterwards.
import { json } from "node:stream/consumers";
import { HttpAgent } from "ag-ui-client-legacy";

const { threadId, messages, tools } = await json(process.stdin);
const agent = new HttpAgent({ url: process.argv[2], threadId, initialMessages: messages });
let outcome;
await agent.runAgent(
  { tools },
  {
    onRunFinishedEvent: ({ event }) => void (outcome = event.outcome),
    onRunErrorEvent: ({ event }) => void (outcome = { type: "error", message: event.message, code: event.code }),
  },
);
console.log(JSON.stringify({ outcome, messages: agent.messages, state: agent.state }));
