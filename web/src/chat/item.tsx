import type { ContentPart } from "@ag-ui/core";
import { Brain, Info } from "lucide-preact";
import { findAgent } from "../api/catalog";
import { type FieldsItem, type Item, type TextItem, textOf, type UserItem } from "../thread/items";
import type { Session } from "../thread/session";
import { Fold } from "../ui/controls";
import { isFields, parseJSON } from "../ui/format";
import { Markdown } from "../ui/markdown";
import { dataURL, Media } from "../ui/media";
import { Call } from "./call";
import { FieldList } from "./fields";

export function ItemView({ session, item }: { session: Session; item: Item }) {
  switch (item.kind) {
    case "user":
      return <Question item={item} typed={Boolean(findAgent(session.agent.value)?.inputSchema)} />;
    case "text":
      return <Markdown text={item.text.value} streaming={item.open.value} />;
    case "reasoning":
      return <Reasoning item={item} />;
    case "call":
      return <Call session={session} call={item} lane={(invocation) => <Lane session={session} invocation={invocation} />} />;
    case "fields":
      return <Output session={session} item={item} />;
    case "notice":
      return (
        <p class="notice">
          <Info /> {item.message}
        </p>
      );
  }
}

/** A sub-agent's work. Its task is left out, since the call's arguments say the same. */
function Lane({ session, invocation }: { session: Session; invocation: string }) {
  const items = session.transcript.lanes.value.get(invocation) ?? [];
  return items.map((item) => item.kind !== "user" && <ItemView key={item.kind + item.id} session={session} item={item} />);
}

function Attached({ part }: { part: ContentPart }) {
  if (part.type === "text") return null;
  const { source } = part;
  const name = isFields(part.metadata) && typeof part.metadata.filename === "string" ? part.metadata.filename : undefined;
  return (
    <Media url={source.type === "data" ? dataURL(source.mimeType, source.value) : source.value} kind={part.type} name={name} />
  );
}

function Question({ item, typed }: { item: UserItem; typed: boolean }) {
  const text = textOf(item.content);
  const fields = typed && parseJSON(text);
  return (
    <div class="question">
      <span class="sr-only">You said:</span>
      {typeof item.content !== "string" && item.content.map((part, i) => <Attached key={i} part={part} />)}
      {text && <div class="bubble">{isFields(fields) ? <FieldList fields={Object.entries(fields)} /> : text}</div>}
    </div>
  );
}

function Reasoning({ item }: { item: TextItem }) {
  if (!item.text.value) return null;
  const open = item.open.value;
  return (
    <Fold class="reasoning" open={open} summary={[<Brain />, open ? "Reasoning…" : "Reasoning"]}>
      {() => <Markdown text={item.text.value} streaming={open} />}
    </Fold>
  );
}

/** Fields as they come. The latest turn also shows those that are still to come. */
function Output({ session, item }: { session: Session; item: FieldsItem }) {
  const live = session.phase.value === "running" && session.transcript.lanes.value.get("")?.at(-1) === item;
  const expected = (live && findAgent(session.agent.value)?.outputs) || [];
  const fields = new Map<string, unknown>([...expected.map(({ name }) => [name, undefined] as const), ...item.fields.value]);
  return <FieldList fields={fields} streaming={live} />;
}
