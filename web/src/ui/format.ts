import type { Fields, Usage } from "../api/types";

export const count = (n: number, noun: string) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

export function duration(ms: number) {
  if (ms < 1) return "<1 ms";
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
}

const dollars = new Intl.NumberFormat("en", {
  style: "currency",
  currency: "USD",
  minimumFractionDigits: 2,
  maximumSignificantDigits: 2,
  roundingPriority: "morePrecision",
});

export const cost = (usd?: number) => (usd === undefined ? undefined : dollars.format(usd));

export function ago(time: string) {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes} min`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h`;
  return new Date(time).toLocaleDateString("en", { month: "short", day: "numeric" });
}

/** The cost is known only if every part's is. */
export function sumUsage(parts: Usage[]): Usage {
  const sum = (of: (usage: Usage) => number | undefined) => parts.reduce((total, usage) => total + (of(usage) ?? 0), 0);
  const spent = parts.filter((usage) => usage.totalTokens > 0 || usage.incomplete);
  return {
    inputTokens: sum((usage) => usage.inputTokens),
    outputTokens: sum((usage) => usage.outputTokens),
    totalTokens: sum((usage) => usage.totalTokens),
    incomplete: parts.some((usage) => usage.incomplete),
    costUSD: spent.length > 0 && spent.every((usage) => usage.costUSD !== undefined) ? sum((usage) => usage.costUSD) : undefined,
  };
}

export function tokens({ totalTokens, incomplete }: Usage) {
  if (!incomplete) return count(totalTokens, "token");
  return totalTokens > 0 ? `${count(totalTokens, "token")} or more` : undefined;
}

export const dotted = (...parts: (string | undefined | false)[]) => parts.filter(Boolean).join(" · ");

/** "orderId" and "order_id" become "Order id". */
export function label(name: string) {
  const words = name
    .replace(/([a-z\d])([A-Z])/g, "$1 $2")
    .replaceAll("_", " ")
    .toLowerCase();
  return words.charAt(0).toUpperCase() + words.slice(1);
}

/** Gives undefined for what is not JSON. */
export function parseJSON(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export const isFields = (value: unknown): value is Fields => typeof value === "object" && value !== null && !Array.isArray(value);

/** One line for a message or for arguments. The JSON of an object, even a cut one, loses its punctuation. */
export function gist(text: string) {
  const start = text.slice(0, 300);
  return start.startsWith('{"') ? start.replace(/[{}"]|\\n/g, "").replace(/([:,])(?=[^\s/])/g, "$1 ") : start;
}

/** A thread's name in a list. That of a typed input begins with its first value. */
export const titleOf = (title: string) => gist(title.replace(/^\{"\w+":\s*"/, '{"')) || "Untitled";
