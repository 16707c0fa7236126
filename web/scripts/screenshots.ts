// Writes each screen, in both themes and at phone width, to the folder that is
// named. The README's picture is light-chat.png.
import { join } from "node:path";
import { launch } from "../test/support/browser";
import { forever } from "../test/support/provider";
import { type Rig, type RigOptions, startRig } from "../test/support/rig";

type Tour = (rig: Rig, shot: (name: string) => Promise<void>) => Promise<void>;

const demo: Tour = async ({ page, open, say, sees, settled, button }, shot) => {
  await open();
  await button(/Where is order 7/).waitFor();
  await shot("welcome");
  await open("#/?agent=triage");
  await button(/My jacket/).click();
  await sees("replacement");
  await settled();
  await shot("typed");
  await open("#/");
  await button(/returns policy/).click();
  await sees("Postage is on us");
  await shot("markdown");
  await open("#/thread?id=demo");
  await say("Please refund order 7");
  await sees("Needs approval");
  await settled();
  await button(/Inspect this run/)
    .first()
    .dispatchEvent("click");
  await shot("chat");
  for (const tab of ["Events", "State"]) {
    await page.getByRole("tab", { name: tab }).click();
    await shot(tab.toLowerCase());
  }
  await button("Close the inspector").click();
  await button("Edit…").click();
  await shot("edit");
  await open("#/webhooks");
  await button("Test support").click();
  await shot("webhooks");
  await open("#/running");
  await shot("idle");
};

const operations: Tour = async ({ provider, server, page, open, button }, shot) => {
  provider.reply("Hello Ada.").reply("Noted.").reply("The user is Ada.");
  for (const prompt of ["I am Ada", "I like rivers", "Who am I?"])
    await server.post("/v1/agents/forgetful/runs", { prompt, threadId: "t" });
  await open("#/thread?id=t");
  await button(/Inspect this run/)
    .last()
    .click();
  await page.getByRole("tab", { name: "Memory" }).click();
  await shot("memory");
  provider.reply("Busy", forever);
  await server.post("/v1/agents/support/runs", { prompt: "Sum up this week's returns", background: true });
  await open("#/running");
  await shot("running");
  if (await button("Menu").isVisible())
    await button("Menu")
      .click()
      .then(() => shot("menu"));
};

const key: Tour = ({ open }, shot) => open().then(() => shot("key"));

const tours: [Tour, RigOptions][] = [
  [demo, { demo: true }],
  [operations, {}],
  [key, { key: "a-key-that-is-long-enough-for-a-test" }],
];
const screens: Record<string, RigOptions> = {
  "": { viewport: { width: 1280, height: 920 } },
  "phone-": { viewport: { width: 390, height: 760 }, isMobile: true, hasTouch: true },
};

const folder = process.argv[2];
if (!folder) throw new Error("Name a folder: npm run screenshots -- FOLDER");
const browser = await launch();
for (const [prefix, screen] of Object.entries(screens)) {
  for (const [tour, options] of tours) {
    const rig = await startRig(browser, { ...screen, ...options });
    await tour(rig, async (name) => {
      await rig.page.mouse.move(0, 0);
      for (const colorScheme of ["dark", "light"] as const) {
        await rig.page.emulateMedia({ colorScheme });
        await rig.page.waitForTimeout(300);
        await rig.page.screenshot({ path: join(folder, `${prefix}${colorScheme}-${name}.png`) });
      }
    }).finally(rig.close);
  }
}
await browser.close();
