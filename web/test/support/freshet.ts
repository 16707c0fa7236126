// The real binary, built from this checkout.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const scratch = mkdtempSync(join(tmpdir(), "freshet-console-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));

/** Where "npm run binary" puts it. */
const binary = join(import.meta.dirname, "../../node_modules/.cache/freshet");

export class Freshet {
  readonly folder = mkdtempSync(join(scratch, "project-"));
  url = "";
  private child?: ChildProcess;

  constructor(
    private readonly command: "serve" | "demo",
    private readonly env: Record<string, string> = {},
  ) {}

  /** Listens on a free port, or after a kill on the same one again. */
  async start() {
    const addr = this.url ? new URL(this.url).host : "127.0.0.1:0";
    const child = spawn(binary, [this.command, "--addr", addr], { cwd: this.folder, env: { TMPDIR: this.folder, ...this.env } });
    this.child = child;
    this.url = await new Promise((resolve, reject) => {
      let printed = "";
      for (const output of [child.stdout, child.stderr]) {
        output.on("data", (data: Buffer) => {
          const url = /(http:\/\/127\.0\.0\.1:\d+)\D/.exec((printed += data.toString()))?.[1];
          if (url) resolve(url);
        });
      }
      child.on("close", () => reject(new Error(`freshet ${this.command} ended:\n${printed}`)));
    });
  }

  async kill() {
    if (this.child?.kill("SIGKILL")) await once(this.child, "exit");
  }

  async post(path: string, body: object) {
    const response = await fetch(this.url + path, { method: "POST", body: JSON.stringify(body) });
    const answer = await response.text();
    if (!response.ok) throw new Error(`POST ${path}: ${answer}`);
  }
}
