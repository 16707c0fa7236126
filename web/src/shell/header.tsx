import { Menu } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { IconButton } from "../ui/controls";
import { menuOpen } from "./route";

function openMenu() {
  menuOpen.value = true;
  requestAnimationFrame(() => document.querySelector<HTMLElement>(".sidebar a")?.focus());
}

export function Header({ title, children }: { title: string; children?: ComponentChildren }) {
  useEffect(() => {
    document.title = `${title} · Freshet`;
  }, [title]);
  return (
    <header class="bar">
      <IconButton class="menu" icon={Menu} label="Menu" aria-expanded={menuOpen.value} onClick={openMenu} />
      <h1>{title}</h1>
      {children}
    </header>
  );
}
