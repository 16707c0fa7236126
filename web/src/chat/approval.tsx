import type { Interrupt } from "@ag-ui/core";
import { useSignal } from "@preact/signals";
import type { Session } from "../thread/session";
import { Data, indented } from "../ui/code";
import { Problem } from "../ui/controls";
import { isFields, parseJSON } from "../ui/format";

const focus = (element: HTMLElement | null) => element?.focus();

/** Asks whether a call may run: as it is, with other arguments, or not at all. */
export function Approval({ session, interrupt, args }: { session: Session; interrupt: Interrupt; args: string }) {
  const mode = useSignal<"ask" | "edit" | "refuse">("ask");
  const edited = useSignal(indented(args));
  const reason = useSignal("");
  const invalid = useSignal(false);

  if (session.decisions.value.some((decision) => decision.interruptId === interrupt.id)) {
    return <p class="approval muted">Your answer is sent once every call has one.</p>;
  }

  function submit(event: SubmitEvent) {
    event.preventDefault();
    const editedArgs = mode.value === "edit" ? parseJSON(edited.value) : undefined;
    invalid.value = mode.value === "edit" && !isFields(editedArgs);
    if (invalid.value) return;
    void session.decide(
      interrupt.id,
      mode.value === "refuse" ? { approved: false, reason: reason.value } : { approved: true, editedArgs },
    );
  }

  const switchTo = (next: typeof mode.value, text: string) => (
    <button key={next} type="button" class="button" onClick={() => (mode.value = next)}>
      {text}
    </button>
  );

  return (
    <form class="approval" aria-label={interrupt.message} onSubmit={submit}>
      {mode.value === "edit" ? (
        <label>
          <span>Arguments</span>
          <textarea
            ref={focus}
            class="mono"
            spellcheck={false}
            value={edited.value}
            onInput={(e) => (edited.value = e.currentTarget.value)}
          />
        </label>
      ) : (
        <Data title="Arguments" text={args} />
      )}
      {mode.value === "refuse" && (
        <label>
          <span>
            Reason <small>optional; the model reads it</small>
          </span>
          <input ref={focus} value={reason.value} onInput={(e) => (reason.value = e.currentTarget.value)} />
        </label>
      )}
      <Problem>{mode.value === "edit" && invalid.value && "The arguments must be a JSON object."}</Problem>
      <fieldset disabled={session.busy.value}>
        <strong>{interrupt.message}</strong>
        {mode.value === "ask" ? [switchTo("refuse", "Refuse…"), switchTo("edit", "Edit…")] : switchTo("ask", "Back")}
        <button key="submit" class={`button ${mode.value === "refuse" ? "danger" : "primary"}`}>
          {{ ask: "Approve", edit: "Approve as edited", refuse: "Refuse" }[mode.value]}
        </button>
      </fieldset>
    </form>
  );
}
