// A model provider on OpenAI's chat wire that plays the replies it is given.
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

/** Text, reasoning, a call, or something to wait for before going on. */
export type Piece = string | { reasoning: string } | { call: string; args: object } | (() => Promise<unknown>);

/** A place at which a reply waits until the test lets it go on. */
export function gate() {
  let open!: () => void;
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { wait: () => opened, open };
}

export const forever = () => new Promise(() => undefined);

export class Provider {
  /** The messages of each request to the model, as JSON. */
  readonly requests: string[] = [];
  /** The paths of all other requests: to the webhook's receiver, and any that a page made. */
  readonly visits: string[] = [];
  receiverStatus = 200;

  private readonly replies: Piece[][] = [];
  private readonly server = createServer((request, response) => void this.serve(request, response));

  get host() {
    return `127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  async start() {
    await once(this.server.listen(0, "127.0.0.1"), "listening");
  }

  close() {
    this.server.close().closeAllConnections();
  }

  reply(...pieces: Piece[]) {
    this.replies.push(pieces);
    return this;
  }

  private async serve(request: IncomingMessage, response: ServerResponse) {
    if (request.url === "/v1/images/generations") {
      response.setHeader("Content-Type", "application/json").end(JSON.stringify({ data: [{ b64_json: pixel }] }));
    } else if (request.url === "/v1/chat/completions") {
      this.requests.push(JSON.stringify(((await json(request)) as { messages: unknown }).messages));
      await this.play(response, this.replies.shift());
    } else {
      this.visits.push(request.url ?? "");
      response.writeHead(this.receiverStatus).end();
    }
  }

  private async play(response: ServerResponse, pieces?: Piece[]) {
    if (!pieces) {
      response.writeHead(400).end(JSON.stringify({ error: { message: "the script has run out" } }));
      return;
    }
    const send = (delta: object, finish?: string, usage?: object) =>
      response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason: finish }], usage })}\n\n`);
    const turn = this.requests.length;
    let calls = 0;
    response.writeHead(200, { "Content-Type": "text/event-stream" });
    for (const piece of pieces) {
      if (typeof piece === "function") await piece();
      else if (typeof piece === "string") send({ content: piece });
      else if ("reasoning" in piece) send({ reasoning_content: piece.reasoning });
      else {
        const called = { name: piece.call, arguments: JSON.stringify(piece.args) };
        send({ tool_calls: [{ index: calls, id: `call_${turn}_${calls++}`, type: "function", function: called }] });
      }
    }
    send({}, calls > 0 ? "tool_calls" : "stop", { prompt_tokens: 100, completion_tokens: 20 });
    response.end("data: [DONE]\n\n");
  }
}

/** A PNG of one pixel, in base64. */
export const pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg==";
