import { useSignal } from "@preact/signals";
import { ChevronRight, CircleAlert, type LucideIcon } from "lucide-preact";
import type { ComponentChildren, ComponentProps } from "preact";

type ButtonProps = Pick<ComponentProps<"button">, "onClick" | "disabled" | "aria-expanded"> & { class?: string };

export function IconButton({ icon: Icon, label, class: extra = "", ...rest }: ButtonProps & { icon: LucideIcon; label: string }) {
  return (
    <button type="button" class={`icon ${extra}`} aria-label={label} title={label} {...rest}>
      <Icon />
    </button>
  );
}

export function Empty({ icon: Icon, title, children }: { icon: LucideIcon; title: string; children: ComponentChildren }) {
  return (
    <div class="empty">
      <Icon />
      <h2>{title}</h2>
      <p>{children}</p>
    </div>
  );
}

export function Problem({ children }: { children: ComponentChildren }) {
  if (!children) return null;
  return (
    <p class="problem" role="alert">
      <CircleAlert />
      <span>{children}</span>
    </p>
  );
}

export type Tone = "good" | "busy" | "warn" | "bad" | "plain";

export const Badge = ({ tone, children }: { tone: Tone; children: ComponentChildren }) => (
  <span class={`badge ${tone}`}>{children}</span>
);

interface FoldProps {
  class: string;
  summary: ComponentChildren;
  /** Whether it is open, until the reader decides. */
  open?: boolean;
  /** Called only while it is open. */
  children: () => ComponentChildren;
}

export function Fold({ class: name, summary, open = false, children }: FoldProps) {
  const chosen = useSignal<boolean>();
  const shown = chosen.value ?? open;
  return (
    <div class={`fold ${name}`}>
      <button type="button" class="summary" aria-expanded={shown} onClick={() => (chosen.value = !shown)}>
        {summary}
        <ChevronRight class="chevron" />
      </button>
      {shown && <div class="folded">{children()}</div>}
    </div>
  );
}
