// The three servers around the app: its files, a scripted model and Freshet.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { extname, join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";

export async function listen(handle: (request: IncomingMessage, response: ServerResponse) => Promise<void>): Promise<{ server: Server; url: string }> {
  const server = createServer((request, response) => {
    handle(request, response).catch((error: unknown) => response.writeHead(400).end(String(error)));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { server, url: `http://127.0.0.1:${String((server.address() as AddressInfo).port)}` };
}

const types: Record<string, string> = { ".js": "text/javascript", ".css": "text/css" };

/** Serves the built app, pointed at the Freshet of this test. */
export function app(freshetUrl: () => string) {
  return listen(async (request, response) => {
    const path = new URL(request.url ?? "", "http://app").pathname;
    const page = async () => (await readFile("public/index.html", "utf8")).replace("http://127.0.0.1:8787", freshetUrl());
    const body = await (path === "/" ? page() : readFile(join("public", path)));
    response.writeHead(200, { "Content-Type": types[extname(path)] ?? "text/html" }).end(body);
  });
}

/** A reply calls a tool, or says its parts, each as soon as it resolves. */
export type Reply = { call: string; input: object } | (string | Promise<string>)[];

/** Speaks enough of Anthropic's API to play replies, and keeps its requests. */
export function model(replies: Reply[], requests: string[]) {
  return listen(async (request, response) => {
    requests.push(await text(request));
    const reply = replies.shift();
    if (!reply) throw new Error("no reply is scripted");
    const send = (type: string, data: object) => response.write(`event: ${type}\ndata: ${JSON.stringify({ type, index: 0, ...data })}\n\n`);
    response.writeHead(200, { "Content-Type": "text/event-stream" });
    send("message_start", { message: { usage: { input_tokens: 1 } } });
    if ("call" in reply) {
      send("content_block_start", { content_block: { type: "tool_use", id: `toolu_${String(requests.length)}`, name: reply.call } });
      send("content_block_delta", { delta: { type: "input_json_delta", partial_json: JSON.stringify(reply.input) } });
    } else {
      send("content_block_start", { content_block: { type: "text", text: "" } });
      for (const part of reply) send("content_block_delta", { delta: { type: "text_delta", text: await part } });
    }
    send("content_block_stop", {});
    send("message_delta", { delta: { stop_reason: "call" in reply ? "tool_use" : "end_turn" }, usage: { output_tokens: 1 } });
    send("message_stop", {});
    response.end();
  });
}

/** Returns the path of a binary built from this checkout, or FRESHET_BINARY. */
export function buildFreshet(folder: string): string {
  if (process.env.FRESHET_BINARY) return process.env.FRESHET_BINARY;
  execFileSync("go", ["build", "-o", join(folder, "freshet"), "../../cmd/freshet"], { stdio: "inherit" });
  return join(folder, "freshet");
}

/** Runs the binary on the example's own freshet.yaml, with a store in folder. */
export async function freshet(binary: string, folder: string, addr: string, env: Record<string, string>) {
  const child = spawn(binary, ["serve", "--addr", addr, "--store", `sqlite:${join(folder, "freshet.db")}`], { env });
  const exited = once(child, "exit");
  const kill = async () => {
    child.kill("SIGKILL");
    await exited;
  };
  let log = "";
  for await (const line of createInterface(child.stderr)) {
    const url = /http:\/\/127\.0\.0\.1:\d+/.exec(line)?.[0];
    if (url) return { url, kill };
    log += line;
  }
  throw new Error(`freshet serve ended: ${log}`);
}
