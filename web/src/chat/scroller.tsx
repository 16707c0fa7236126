import { useSignal } from "@preact/signals";
import { ArrowDown } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { IconButton } from "../ui/controls";

/** Keeps the end of growing content in view until the reader scrolls up, and again whenever `turn` changes. */
export function Scroller({ turn, children }: { turn: unknown; children: ComponentChildren }) {
  const frame = useRef<HTMLDivElement>(null);
  const last = useRef({ top: 0, height: 0, byHand: false });
  const byHand = () => (last.current.byHand = true);
  const following = useSignal(true);

  function toEnd() {
    following.value = true;
    frame.current?.scrollTo({ top: frame.current.scrollHeight });
  }

  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => following.value && toEnd());
    for (const element of [frame.current, frame.current?.firstElementChild]) if (element) observer.observe(element);
    return () => observer.disconnect();
  }, []);
  useLayoutEffect(toEnd, [turn]);

  return (
    <div
      class="scroller"
      ref={frame}
      tabIndex={-1}
      onWheel={byHand}
      onTouchMove={byHand}
      onKeyDown={byHand}
      onScroll={({ currentTarget: { scrollTop, scrollHeight, clientHeight } }) => {
        // Content that changes size also moves the position, and that is not the reader's doing.
        const deliberate = last.current.byHand || scrollHeight === last.current.height;
        if (scrollHeight - scrollTop - clientHeight < 8) following.value = true;
        else if (scrollTop < last.current.top && deliberate) following.value = false;
        last.current = { top: scrollTop, height: scrollHeight, byHand: false };
      }}
      // What the reader unfolds must stay where it is.
      onClick={({ target }) =>
        (target as Element).closest(".summary[aria-expanded=false], .earlier") && (following.value = false)
      }
    >
      <div>{children}</div>
      {!following.value && <IconButton class="to-end" icon={ArrowDown} label="Go to the end" onClick={toEnd} />}
    </div>
  );
}
