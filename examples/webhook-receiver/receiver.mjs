// npm install standardwebhooks && WEBHOOK_SECRET=whsec_… node receiver.mjs
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";

const webhook = new Webhook(process.env.WEBHOOK_SECRET);
const next = new Map(); // by thread and run; keep it in your database

const server = createServer(async (request, response) => {
  let batch;
  try {
    batch = webhook.verify(await text(request), request.headers);
  } catch {
    return response.writeHead(401).end();
  }
  const key = JSON.stringify([batch.threadId, batch.runId]);
  for (const [i, event] of batch.events.entries()) {
    if (batch.seq + i < (next.get(key) ?? 0)) continue; // a repeat
    console.log(batch.runId, event.type, event.delta ?? "");
    next.set(key, batch.seq + i + 1);
  }
  response.writeHead(204).end();
});
server.listen(process.env.PORT ?? 8788, "127.0.0.1", () => {
  console.log(`listening on http://127.0.0.1:${server.address().port}`);
});
