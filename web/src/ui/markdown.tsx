// Markdown as elements. The parser's tokens choose from a fixed set of tags,
// and all text goes into text nodes, so no input can become HTML.
import markdownIt, { type Token } from "markdown-it";
import { type ComponentChildren, Fragment, h, type VNode } from "preact";
import { useRef } from "preact/hooks";
import { CodeBlock } from "./code";
import { Media, storedMedia } from "./media";

const parser = markdownIt({ html: false, linkify: true, breaks: true, maxNesting: 40 });
parser.linkify.set({ fuzzyLink: false });

/** Deeper emphasis, which the parser does not limit, is shown without its markup. */
const maxDepth = 60;

function element(token: Token, children: ComponentChildren[]): ComponentChildren {
  if (token.hidden) return <>{children}</>;
  switch (token.tag) {
    case "a": {
      const href = String(token.attrGet("href"));
      if (storedMedia(href)) return <Media url={href} />;
      if (!/^(https?:\/\/|mailto:)/i.test(href)) return <>{children}</>;
      return h("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, children);
    }
    case "table":
      return h("div", { class: "table", tabIndex: 0 }, h("table", null, children));
    case "ol":
      return h("ol", { start: Number(token.attrGet("start") ?? 1) }, children);
    case "th":
    case "td":
      return h(token.tag, { class: /center|right/.exec(String(token.attrGet("style")))?.[0] }, children);
    default:
      return h(token.tag, null, children);
  }
}

function leaf(token: Token): ComponentChildren {
  switch (token.type) {
    case "inline":
      return nodes(token.children ?? []);
    case "fence":
    case "code_block":
      return <CodeBlock title={token.info.trim().split(/\s/)[0]} text={token.content.replace(/\n$/, "")} />;
    case "code_inline":
      return <code>{token.content}</code>;
    case "image":
      return <Media url={String(token.attrGet("src"))} name={token.content} kind="image" />;
    case "softbreak":
    case "hardbreak":
    case "hr":
      return h(token.tag, null);
    default:
      return token.content;
  }
}

function nodes(tokens: Token[]) {
  const outer: ComponentChildren[][] = [];
  const opened: Token[] = [];
  let children: ComponentChildren[] = [];
  for (const token of tokens) {
    if (token.nesting === 0) {
      children.push(leaf(token));
    } else if (token.nesting > 0) {
      if (opened.push(token) > maxDepth) continue;
      outer.push(children);
      children = [];
    } else {
      const opener = opened.pop() ?? token;
      if (opened.length >= maxDepth) continue;
      const node = element(opener, children);
      (children = outer.pop() ?? []).push(node);
    }
  }
  return children;
}

/** Returns the top-level blocks of a text, each with the line on which it starts. */
function blocksOf(text: string) {
  const groups: Token[][] = [];
  for (const token of parser.parse(text, {})) {
    if (token.level === 0 && token.nesting >= 0) groups.push([]);
    groups.at(-1)?.push(token);
  }
  return groups.map((tokens) => ({ line: tokens[0]?.map?.[0] ?? 0, node: h(Fragment, null, nodes(tokens)) }));
}

/**
 * While text streams, only its last two blocks can still change. The others
 * keep their elements, so the work for a token does not grow with the answer.
 */
export function Markdown({ text, streaming = false }: { text: string; streaming?: boolean }) {
  const settled = useRef({ text: "", nodes: [] as VNode[] });
  const whole = text.replace(/\r\n?/g, "\n");
  const mayDefineLinks = !streaming && whole.includes("]:"); // for blocks that came before
  if (mayDefineLinks || !whole.startsWith(settled.current.text)) settled.current = { text: "", nodes: [] };

  const rest = whole.slice(settled.current.text.length);
  const blocks = blocksOf(rest);
  const open = blocks.splice(-2);
  if (blocks.length > 0) {
    settled.current.text += rest.split("\n", open[0]?.line).join("\n") + "\n";
    settled.current.nodes.push(...blocks.map((block) => block.node));
  }
  return <div class="prose">{[...settled.current.nodes, ...open.map((block) => block.node)]}</div>;
}
