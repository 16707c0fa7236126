import { useSignal } from "@preact/signals";
import { Check, Copy } from "lucide-preact";
import { IconButton } from "./controls";
import { parseJSON } from "./format";

/** What is shown of a long text until the reader asks for all of it. */
const previewLength = 20_000;

export function CodeBlock({ title, text, wrap }: { title?: string; text: string; wrap?: boolean }) {
  const copied = useSignal<string>();
  const whole = useSignal(false);
  const cut = wrap && !whole.value && text.length > previewLength;
  const copy = () => void navigator.clipboard.writeText(text).then(() => (copied.value = text));
  return (
    <figure class="code">
      <figcaption>
        <span>{title}</span>
        {isSecureContext && <IconButton icon={copied.value === text ? Check : Copy} label="Copy" onClick={copy} />}
      </figcaption>
      <pre class={wrap ? "wrap" : undefined} tabIndex={0}>
        {cut ? text.slice(0, previewLength) : text}
      </pre>
      {cut && (
        <button class="link" onClick={() => (whole.value = true)}>
          Show all {text.length.toLocaleString("en")} characters
        </button>
      )}
    </figure>
  );
}

/** Indents JSON, unless a number in it is too long to survive parsing. Other text stays as it is. */
export function indented(text: string) {
  const value = /\d{16}/.test(text) ? undefined : parseJSON(text);
  return typeof value === "object" ? JSON.stringify(value, null, 2) : text;
}

export const Data = ({ title, text }: { title?: string; text: string }) => <CodeBlock title={title} text={indented(text)} wrap />;
