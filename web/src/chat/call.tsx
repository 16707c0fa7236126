import { Bot, Check, LoaderCircle, Wrench } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import type { CallItem } from "../thread/items";
import type { Session } from "../thread/session";
import { Data } from "../ui/code";
import { Badge, Fold } from "../ui/controls";
import { duration, gist, isFields, parseJSON } from "../ui/format";
import { Media, type MediaProps, storedMedia } from "../ui/media";
import { Approval } from "./approval";

const maxMedia = 24;

/** The media that a result names: lists as the built-in tools give them, and whatever is kept with the thread. */
function mediaIn(result: string): MediaProps[] {
  const value = parseJSON(result);
  const listed = ["image", "video"].flatMap((kind) => {
    const urls = isFields(value) && value[`${kind}s`];
    return Array.isArray(urls) ? urls.filter((url) => typeof url === "string").map((url) => ({ url, kind })) : [];
  });
  const stored = [...new Set(result.match(/\/v1\/threads\/[^\s"')]{1,1000}/g))].filter(storedMedia).map((url) => ({ url }));
  return (listed.length > 0 ? listed : stored).slice(0, maxMedia);
}

interface Props {
  session: Session;
  call: CallItem;
  /** Draws what a sub-agent has done. */
  lane: (invocation: string) => ComponentChildren;
}

/** A call of a tool or a sub-agent. */
export function Call({ session, call, lane }: Props) {
  const invocation = session.transcript.invocations.value.get(call.id);
  const interrupt = session.interrupts.value.find((open) => open.toolCallId === call.id);
  const step = session.steps.value.get(call.id);
  const result = call.result.value;
  const progress = !result && call.progress.value;
  const media = useMemo(() => (result && !result.failed ? mediaIn(result.text) : []), [result]);

  const ran = isFields(step?.toolArgs) ? JSON.stringify(step.toolArgs) : undefined;
  const asked = ran && parseJSON(call.text.value);
  const edited = isFields(asked) && ran !== JSON.stringify(asked);
  const args = edited && ran ? ran : call.text.value;
  const ms = step?.durationMs ?? result?.ms;

  function status() {
    if (interrupt) return <Badge tone="warn">Needs approval</Badge>;
    if (result?.failed) return <Badge tone="bad">Failed</Badge>;
    if (result)
      return [
        ms !== undefined && <span class="figure">{duration(ms)}</span>,
        <Check class="good" role="img" aria-label="done" />,
      ];
    return session.busy.value ? (
      <LoaderCircle class="spin" role="img" aria-label="running" />
    ) : (
      <Badge tone="plain">Waiting</Badge>
    );
  }

  const summary = (
    <>
      {invocation ? <Bot class="agent" /> : <Wrench />}
      <span class="name">{call.name}</span>
      <span class="gist">{!interrupt && gist(args)}</span>
      {edited && <Badge tone="plain">Edited</Badge>}
      {status()}
    </>
  );
  return (
    <section class={interrupt ? "call asking" : "call"} aria-label={`${invocation ? "Sub-agent" : "Tool"} ${call.name}`}>
      <Fold class="details" summary={summary}>
        {() => (
          <>
            <Data title={edited ? "Arguments, as edited" : "Arguments"} text={args} />
            {result && <Data title={result.failed ? "Error" : "Result"} text={result.text} />}
          </>
        )}
      </Fold>
      {invocation && <div class="lane">{lane(invocation)}</div>}
      {result?.failed && <p class="outcome">{gist(result.text)}</p>}
      {progress && (
        <p class="outcome">
          {progress.total && <progress value={progress.done ?? 0} max={progress.total} />} {progress.message}
        </p>
      )}
      {media.length > 0 && (
        <div class="gallery">
          {media.map((props) => (
            <Media key={props.url} {...props} />
          ))}
        </div>
      )}
      {interrupt && <Approval session={session} interrupt={interrupt} args={args} />}
    </section>
  );
}
