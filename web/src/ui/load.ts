import { useSignal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { messageOf } from "../api/http";

/** Reads when inputs change and, given everyMs, again that long after each answer while the page is visible. */
export function useLoad<T>(read: () => Promise<T>, inputs: unknown[], everyMs?: number) {
  const state = useSignal<{ value?: T; error?: string }>({});
  useEffect(() => {
    let wanted = true;
    let timer: number | undefined;
    const again = () => {
      if (everyMs) timer = window.setTimeout(() => (document.hidden ? again() : void load()), everyMs);
    };
    const load = async () => {
      const next = await read().then(
        (value) => ({ value }),
        (error: unknown) => ({ value: state.value.value, error: messageOf(error) }),
      );
      if (!wanted) return;
      state.value = next;
      again();
    };
    void load();
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [...inputs, everyMs]);
  return state.value;
}
