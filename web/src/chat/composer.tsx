import { useSignal } from "@preact/signals";
import { ArrowUp, Paperclip, Square, X } from "lucide-preact";
import { useEffect, useRef } from "preact/hooks";
import { messageOf } from "../api/http";
import type { Schema } from "../api/types";
import type { Session } from "../thread/session";
import { IconButton, Problem } from "../ui/controls";
import { type Attachment, contentOf, readAttachment } from "./attachments";
import { InputFields, readFields } from "./form";

/** On a touch screen, focus brings up a keyboard, and its Enter key makes a new line. */
const hasKeyboard = matchMedia("(pointer: fine)").matches;

/** Where the user writes: a message, or the inputs of a signature. */
export function Composer({ session, schema }: { session: Session; schema?: Schema }) {
  const form = useRef<HTMLFormElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const attachments = useSignal<Attachment[]>([]);
  const phase = session.phase.value;
  const waiting = session.interrupts.value.length > 0;
  const blocked = session.busy.value || waiting;

  const focus = () => hasKeyboard && form.current?.querySelector<HTMLElement>("textarea, select, input")?.focus();
  const report = (error: unknown) => (session.problem.value = messageOf(error));
  useEffect(() => void focus(), []);

  async function attach(files?: FileList | null) {
    const added = await Promise.all([...(files ?? [])].map(readAttachment));
    attachments.value = [...attachments.value, ...added];
  }

  async function submit(element: HTMLFormElement) {
    const data = new FormData(element);
    const text = schema ? await readFields(schema, data) : (data.get("message") as string).trim();
    if (session.busy.value || waiting || (!text && attachments.value.length === 0)) return;
    if (!(await session.send(contentOf(text, attachments.value)))) return; // the draft stays, to be mended
    element.reset();
    attachments.value = [];
    focus();
  }

  return (
    <div class="composer">
      <Problem>{session.problem.value}</Problem>
      <form
        ref={form}
        class={schema && "typed"}
        aria-label={schema ? "Inputs" : "New message"}
        onSubmit={(event) => {
          event.preventDefault();
          submit(event.currentTarget).catch(report);
        }}
        onKeyDown={(event) => {
          const sends = event.metaKey || event.ctrlKey || (!schema && hasKeyboard && !event.shiftKey);
          if (event.key !== "Enter" || !sends || event.isComposing || !(event.target instanceof HTMLTextAreaElement)) return;
          event.preventDefault();
          event.currentTarget.requestSubmit();
        }}
        onPaste={(event) => void attach(event.clipboardData?.files).catch(report)}
        onDragOver={(event) => event.preventDefault()}
        onDrop={(event) => {
          if (!event.dataTransfer?.files.length || event.target instanceof HTMLInputElement) return;
          event.preventDefault();
          attach(event.dataTransfer.files).catch(report);
        }}
      >
        {schema ? (
          <InputFields schema={schema} />
        ) : (
          <textarea
            name="message"
            rows={1}
            aria-label="Message"
            readOnly={phase === "sending"}
            placeholder={waiting ? "Approve or refuse the call to go on" : `Message ${session.agent.value}`}
          />
        )}
        <div class="actions">
          <IconButton icon={Paperclip} label="Attach files" onClick={() => picker.current?.click()} />
          <input
            ref={picker}
            type="file"
            multiple
            hidden
            onChange={({ currentTarget: input }) => {
              attach(input.files).catch(report);
              input.value = "";
            }}
          />
          <ul class="attachments">
            {attachments.value.map((file) => (
              <li class="chip" key={file}>
                <span>{file.name}</span>
                <IconButton
                  icon={X}
                  label={`Remove ${file.name}`}
                  onClick={() => (attachments.value = attachments.value.filter((other) => other !== file))}
                />
              </li>
            ))}
          </ul>
          {phase === "running" || phase === "reconnecting" ? (
            <button key="stop" type="button" class="button" onClick={() => void session.stop()}>
              <Square class="solid" /> Stop
            </button>
          ) : (
            <button key="send" class="button primary" disabled={blocked}>
              <ArrowUp /> {schema ? "Run" : "Send"}
            </button>
          )}
        </div>
      </form>
    </div>
  );
}
