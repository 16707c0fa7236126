import { signal } from "@preact/signals";
import { Braces, X } from "lucide-preact";
import { useEffect, useRef } from "preact/hooks";
import type { Run } from "../api/types";
import type { Session } from "../thread/session";
import { Data } from "../ui/code";
import { Empty, IconButton } from "../ui/controls";
import { titleOf } from "../ui/format";
import { useLoad } from "../ui/load";
import { Events } from "./events";
import { Memory } from "./memory";
import { coversChat, inspecting, selectedRun } from "./selection";
import { Summary } from "./summary";
import { Timeline } from "./timeline";

const tabs = ["Timeline", "Events", "State", "Memory"] as const;
const tab = signal<(typeof tabs)[number]>("Timeline");
const refreshMs = 700;

function Tabs() {
  function move({ key, currentTarget }: KeyboardEvent) {
    const step = { ArrowLeft: tabs.length - 1, ArrowRight: 1 }[key];
    if (!step) return;
    const next = (tabs.indexOf(tab.value) + step) % tabs.length;
    ((currentTarget as Element).children[next] as HTMLElement).focus();
  }
  return (
    <div class="tabs" role="tablist" onKeyDown={move}>
      {tabs.map((name) => {
        const select = () => (tab.value = name);
        return (
          <button
            key={name}
            role="tab"
            aria-selected={tab.value === name}
            tabIndex={tab.value === name ? 0 : -1}
            onFocus={select}
            onClick={select}
          >
            {name}
          </button>
        );
      })}
    </div>
  );
}

function RunPicker({ runs, run }: { runs: Run[]; run: Run }) {
  const name = ({ input }: Run) =>
    input ? titleOf(typeof input === "string" ? input : JSON.stringify(input)).slice(0, 60) : "Continued";
  return (
    <select aria-label="Run" value={run.runId} onChange={({ currentTarget }) => (selectedRun.value = currentTarget.value)}>
      {runs.map((each, i) => (
        <option key={each.runId} value={each.runId}>{`Run ${i + 1} · ${name(each)}`}</option>
      ))}
    </select>
  );
}

function State({ session }: { session: Session }) {
  const state = JSON.stringify(session.transcript.state.value);
  if (state !== "{}") return <Data title="The thread's shared state" text={state} />;
  return (
    <Empty icon={Braces} title="No shared state">
      What tools and clients put in the thread's state shows here as it changes.
    </Empty>
  );
}

function RunPanel({ session }: { session: Session }) {
  const runs = session.runs.value;
  const runId = selectedRun.value ?? (session.phase.value === "running" ? session.heardRun.value : runs.at(-1)?.runId);
  const run = runs.find((each) => each.runId === runId);
  const unsettled = runId && (run?.status !== "finished" || /^(delivering|retrying)/.test(run.streaming?.status ?? ""));
  const read = async () => (unsettled ? session.loadRun(runId) : undefined);
  const { error } = useLoad(read, [runId], unsettled ? refreshMs : undefined);
  if (!run) return <p class="muted">{error ?? (!session.busy.value && "The server has kept no run of this thread.")}</p>;
  return (
    <>
      {runs.length > 1 && <RunPicker runs={runs} run={run} />}
      {tab.value === "Events" ? (
        <Events key={run.runId} session={session} run={run} />
      ) : (
        <Summary run={run}>
          <Timeline run={run} intervals={session.intervals.value.filter((interval) => interval.runId === runId)} />
        </Summary>
      )}
    </>
  );
}

export function Inspector({ session }: { session: Session }) {
  const Panel = { Timeline: RunPanel, Events: RunPanel, State, Memory }[tab.value];
  const panel = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (coversChat()) panel.current?.focus();
  }, []);
  const close = () => (inspecting.value = false);
  return (
    <aside class="inspector" aria-label="Inspector" onKeyDown={({ key }) => key === "Escape" && close()}>
      <div class="bar">
        <Tabs />
        <IconButton icon={X} label="Close the inspector" onClick={close} />
      </div>
      <div ref={panel} class="panel" role="tabpanel" aria-label={tab.value} tabIndex={0}>
        <Panel session={session} />
      </div>
    </aside>
  );
}
