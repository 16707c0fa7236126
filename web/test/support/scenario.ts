import { after, test } from "node:test";
import { launch } from "./browser";
import { type Rig, type RigOptions, startRig } from "./rig";

const browser = await launch();
after(() => browser.close());

/** A test with a server and a page of its own. It also fails if the page logs an error. */
export function scenario(name: string, body: (rig: Rig) => Promise<void>, options?: RigOptions) {
  test(name, { timeout: 60_000 }, async (t) => {
    const rig = await startRig(browser, options);
    t.after(rig.close);
    await body(rig);
  });
}
