import { effect, signal } from "@preact/signals";

const stored = "freshet.theme";
const system = matchMedia("(prefers-color-scheme: dark)");
const preferred = () => localStorage.getItem(stored) ?? (system.matches ? "dark" : "light");

export const theme = signal(preferred());

/** Choosing the system's own theme goes back to following the system. */
export function toggleTheme() {
  theme.value = theme.value === "dark" ? "light" : "dark";
  if ((theme.value === "dark") === system.matches) localStorage.removeItem(stored);
  else localStorage.setItem(stored, theme.value);
}

system.addEventListener("change", () => (theme.value = preferred()));
effect(() => {
  document.documentElement.style.colorScheme = theme.value;
});
