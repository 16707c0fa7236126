// The things that a conversation shows. What streams into one is a signal of
// its own, so that a token redraws that item and nothing else.
import type { UserMessage } from "@ag-ui/core";
import { type Signal, signal } from "@preact/signals";

interface Base {
  id: string;
  /** The sub-agent invocation that it belongs to, or "" for the agent that was asked. */
  lane: string;
}

export interface UserItem extends Base {
  kind: "user";
  content: UserMessage["content"];
}

export interface TextItem extends Base {
  kind: "text" | "reasoning";
  text: Signal<string>;
  open: Signal<boolean>;
}

export interface CallItem extends Base {
  kind: "call";
  /** The assistant message that holds the call. */
  messageId: string;
  name: string;
  /** The arguments. */
  text: Signal<string>;
  open: Signal<boolean>;
  result: Signal<{ id: string; text: string; failed: boolean; ms?: number } | undefined>;
  progress: Signal<{ message: string; done?: number; total?: number } | undefined>;
  /** When the arguments were complete, by the server's clock. */
  readyAt?: number;
}

/** The output fields of one turn of an agent with a signature. */
export interface FieldsItem extends Base {
  kind: "fields";
  fields: Signal<ReadonlyMap<string, Signal<unknown>>>;
}

export interface NoticeItem extends Base {
  kind: "notice";
  message: string;
}

export type Item = UserItem | TextItem | CallItem | FieldsItem | NoticeItem;

export const textItem = (kind: TextItem["kind"], id: string, lane: string, text = ""): TextItem => ({
  kind,
  id,
  lane,
  text: signal(text),
  open: signal(false),
});

export const callItem = (id: string, lane: string, messageId: string, name: string, args = ""): CallItem => ({
  ...textItem("text", id, lane, args),
  kind: "call",
  messageId,
  name,
  result: signal(),
  progress: signal(),
});

/** The text of a message, without its media. */
export const textOf = (content: UserMessage["content"] = "") =>
  typeof content === "string" ? content : content.map((part) => (part.type === "text" ? part.text : "")).join("");
