import { signal } from "@preact/signals";

/** Whether the screen has no room for the inspector beside the chat. */
export const coversChat = () => matchMedia("(width < 1180px)").matches;

export const inspecting = signal(!coversChat());

/** The run that it shows. Without one, it follows the latest. */
export const selectedRun = signal<string>();

export function inspect(runId: string) {
  selectedRun.value = runId;
  inspecting.value = true;
}
