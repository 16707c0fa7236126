// A conversation, built from AG-UI messages and events.
import { type Event, EventType, type Message, type ToolMessage } from "@ag-ui/core";
import { batch, computed, type Signal, signal } from "@preact/signals";
import jsonPatch from "fast-json-patch";
import { type CallItem, callItem, type FieldsItem, type Item, type TextItem, textItem, textOf } from "./items";

const fieldKey = "freshet.field";
const notices = ["freshet.retry", "freshet.compaction", "freshet.notice"];

interface FieldValue {
  messageId: string;
  name: string;
  value: unknown;
  append: boolean;
}

export class Transcript {
  readonly state = signal<unknown>({});
  /** The sub-agent invocation that each call started, by the call's id. */
  readonly invocations = signal<ReadonlyMap<string, string>>(new Map());

  private all: Item[] = [];
  /** Set anew after each change to the list, which is not copied. */
  private readonly published = signal({ all: this.all });
  private readonly texts = new Map<string, TextItem>();
  private readonly calls = new Map<string, CallItem>();
  private readonly turns = new Map<string, FieldsItem>();

  /** The items of each lane, in order. */
  readonly lanes = computed(() => Map.groupBy(this.published.value.all, (item) => item.lane));

  /** Replaces the conversation. */
  restore(messages: Message[]) {
    batch(() => {
      this.all = [];
      for (const index of [this.texts, this.calls, this.turns]) index.clear();
      for (const message of messages) this.addMessage(message);
      this.published.value = { all: this.all };
    });
  }

  addMessage(message: Message) {
    const lane = message.subagentRunId ?? "";
    switch (message.role) {
      case "user":
        this.add({ kind: "user", id: message.id, lane, content: message.content });
        break;
      case "reasoning":
        this.text("reasoning", message.id, lane).text.value = message.content;
        break;
      case "assistant":
        if (message.content) this.text("text", message.id, lane, message.metadata).text.value = message.content;
        for (const { id, function: call } of message.toolCalls ?? []) {
          this.addCall(callItem(id, lane, message.id, call.name, call.arguments));
        }
        break;
      case "tool":
        this.answer(message);
        break;
    }
  }

  /** Takes back a message that the server did not accept. */
  remove(id: string) {
    this.all = this.all.filter((item) => item.id !== id);
    this.published.value = { all: this.all };
  }

  link(callId: string, invocation: string) {
    if (this.invocations.value.has(callId)) return;
    this.invocations.value = new Map(this.invocations.value).set(callId, invocation);
  }

  apply(event: Event) {
    const lane = ("subagentRunId" in event ? event.subagentRunId : undefined) ?? "";
    switch (event.type) {
      case EventType.TEXT_MESSAGE_START:
        this.text("text", event.messageId, lane, event.metadata).open.value = true;
        break;
      case EventType.REASONING_MESSAGE_START:
        this.text("reasoning", event.messageId, lane).open.value = true;
        break;
      case EventType.TEXT_MESSAGE_CONTENT:
      case EventType.REASONING_MESSAGE_CONTENT:
        write(this.texts.get(event.messageId), event.delta);
        break;
      case EventType.TEXT_MESSAGE_END:
      case EventType.REASONING_MESSAGE_END:
        close(this.texts.get(event.messageId));
        break;
      case EventType.TOOL_CALL_START:
        this.addCall(callItem(event.toolCallId, lane, event.parentMessageId ?? "", event.toolCallName)).open.value = true;
        break;
      case EventType.TOOL_CALL_ARGS:
        write(this.calls.get(event.toolCallId), event.delta);
        break;
      case EventType.TOOL_CALL_END: {
        const call = this.calls.get(event.toolCallId);
        if (call) call.readyAt = event.timestamp;
        close(call);
        break;
      }
      case EventType.TOOL_CALL_RESULT:
        this.answer({ ...event, id: event.messageId }, event.timestamp);
        break;
      case EventType.ACTIVITY_SNAPSHOT: {
        const call = this.calls.get(String(event.content.toolCallId));
        if (call) call.progress.value = event.content as CallItem["progress"]["value"];
        break;
      }
      case EventType.SUBAGENT_STARTED:
        if (event.parentToolCallId) this.link(event.parentToolCallId, event.subagentRunId);
        break;
      case EventType.MESSAGES_SNAPSHOT:
        this.restoreKeepingOpen(event.messages);
        break;
      case EventType.STATE_SNAPSHOT:
        this.state.value = event.snapshot;
        break;
      case EventType.STATE_DELTA:
        this.state.value = jsonPatch.applyPatch(this.state.value, event.delta, false, false).newDocument;
        break;
      case EventType.CUSTOM:
        if (event.name === fieldKey) this.setField(lane, event.value as FieldValue);
        else if (notices.includes(event.name)) this.addNotice(lane, event.name, event.value as { message: string });
        break;
      case EventType.RUN_FINISHED:
      case EventType.RUN_ERROR:
        this.texts.forEach(close);
        this.calls.forEach((call) => {
          close(call);
          call.readyAt = undefined; // time spent waiting for a person is not the tool's
        });
        break;
    }
  }

  /** A snapshot can come while other sub-agents are in the middle of their messages. */
  private restoreKeepingOpen(messages: Message[]) {
    const open = [...this.texts.values()].filter((item) => item.open.value);
    this.restore(messages);
    for (const { id } of open) {
      const item = this.texts.get(id);
      if (item) item.open.value = true;
    }
  }

  private add(item: Item) {
    this.all.push(item);
    this.published.value = { all: this.all };
  }

  private addCall(call: CallItem) {
    this.calls.set(call.id, call);
    this.add(call);
    return call;
  }

  private addNotice(lane: string, name: string, { message }: { message: string }) {
    const text = name === "freshet.retry" ? `Trying again: ${message}` : message;
    this.add({ kind: "notice", id: `notice-${this.all.length}`, lane, message: text });
  }

  /** Finds or begins a message. One that holds a string field joins its turn's other fields. */
  private text(kind: TextItem["kind"], id: string, lane: string, metadata?: Record<string, unknown>) {
    let item = this.texts.get(id);
    if (item) return item;
    this.texts.set(id, (item = textItem(kind, id, lane)));
    const field = metadata?.[fieldKey];
    if (typeof field === "string") this.field(id.slice(0, -field.length - 1), lane, field, item.text);
    else this.add(item);
    return item;
  }

  private field(turnId: string, lane: string, name: string, initial: Signal<unknown>) {
    let turn = this.turns.get(turnId);
    if (!turn) {
      this.turns.set(turnId, (turn = { kind: "fields", id: turnId, lane, fields: signal(new Map()) }));
      this.add(turn);
    }
    const known = turn.fields.value.get(name);
    if (!known) turn.fields.value = new Map(turn.fields.value).set(name, initial);
    return known ?? initial;
  }

  private setField(lane: string, { messageId, name, value, append }: FieldValue) {
    const field = this.field(messageId, lane, name, signal([]));
    field.value = append ? (field.value as unknown[]).concat(value) : value;
  }

  private answer(message: Omit<ToolMessage, "role">, at?: number) {
    const call = this.calls.get(message.toolCallId);
    if (!call) return;
    const failed = message.metadata?.["freshet.error"] === true;
    const ms = at && call.readyAt ? at - call.readyAt : undefined;
    call.result.value = { id: message.id, text: textOf(message.content), failed, ms };
  }
}

function write(item: TextItem | CallItem | undefined, delta: string) {
  if (item) item.text.value += delta;
}

function close(item: TextItem | CallItem | undefined) {
  if (item) item.open.value = false;
}
