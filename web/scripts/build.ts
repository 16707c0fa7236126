// Builds the console into the folder that package server embeds. The same
// sources and lock file always give the same bytes.
import { copyFile, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { build, type Plugin } from "esbuild";

const root = join(import.meta.dirname, "..");
const outdir = join(root, "../server/console");

/** The AG-UI client imports zod whole, and half of that is translations that it never selects. */
const withoutTranslations: Plugin = {
  name: "without-translations",
  setup(bundler) {
    bundler.onLoad({ filter: /zod.v4.locales.index\.js$/ }, () => ({ contents: "export {}" }));
  },
};

await rm(outdir, { recursive: true, force: true });
const { metafile } = await build({
  absWorkingDir: root,
  entryPoints: [
    { in: "src/main.tsx", out: "app" },
    { in: "src/styles/index.css", out: "app" },
  ],
  outdir,
  assetNames: "[name]",
  loader: { ".woff2": "file" },
  format: "esm",
  target: "es2023",
  bundle: true,
  minify: true,
  lineLimit: 500,
  legalComments: "none",
  metafile: true,
  plugins: [withoutTranslations],
  logLevel: "warning",
});
for (const name of ["index.html", "icon.svg"]) await copyFile(join(root, "src", name), join(outdir, name));

const bundled = Object.values(metafile.outputs).flatMap((output) => Object.keys(output.inputs));
const packages = new Set(bundled.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
await writeFile(join(outdir, "licenses.txt"), (await Promise.all([...packages].sort().map(notice))).join("\n\n"));

async function notice(folder: string) {
  const read = (file: string) => readFile(join(root, folder, file), "utf8");
  const { name, version, license } = JSON.parse(await read("package.json")) as Record<string, string | undefined>;
  const file = (await readdir(join(root, folder))).sort().find((entry) => /^licen[cs]e/i.test(entry));
  const text = file ? await read(file) : `License: ${license ?? "see the package"}`;
  return `== ${[name, version].join(" ")}\n\n${text.replaceAll("\r", "").trim()}\n`;
}
