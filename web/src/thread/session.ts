// One thread in this page: it sends, follows the run, and rejoins when the
// stream breaks.
import { randomUUID } from "@ag-ui/client";
import { type Event, EventType, type Interrupt, type ResumeEntry, type RunAgentInput, type UserMessage } from "@ag-ui/core";
import { batch, computed, signal } from "@preact/signals";
import {
  bufferTime,
  defer,
  EMPTY,
  filter,
  lastValueFrom,
  type Observable,
  retry,
  Subject,
  switchMap,
  takeUntil,
  tap,
  timer,
} from "rxjs";
import { findAgent, threadChanges } from "../api/catalog";
import { agentPath, get, isNotFound, isRefusal, messageOf, post, runPath, threadPath, type ThreadRef } from "../api/http";
import { stream } from "../api/stream";
import type { Run, Interval, Thread } from "../api/types";
import { Transcript } from "./transcript";

/** Events are applied this often, however fast they come. */
const frameMs = 24;
/** Well below the 15 s for which a run waits for its client. */
const longestRetryMs = 3000;

export type Phase = "loading" | "idle" | "sending" | "running" | "reconnecting";

export class Session {
  readonly transcript = new Transcript();
  readonly phase = signal<Phase>("idle");
  /** What went wrong last, unless a run's result tells of it. */
  readonly problem = signal("");
  readonly title = signal("");
  readonly agent = signal("");
  readonly runs = signal<Run[]>([]);
  readonly intervals = signal<Interval[]>([]);
  readonly interrupts = signal<Interrupt[]>([]);
  /** Decisions so far. They are sent together once every interrupt has one. */
  readonly decisions = signal<ResumeEntry[]>([]);
  /** The latest run that this page has streamed, and its events. */
  readonly heard = signal<{ runId: string; events: Event[] }>({ runId: "", events: [] });

  readonly heardRun = computed(() => this.heard.value.runId);
  readonly busy = computed(() => this.phase.value !== "idle");
  /** The calls that finished runs report, by id. */
  readonly steps = computed(() => new Map(this.runs.value.flatMap((run) => run.intermediateSteps.map((s) => [s.toolCallId, s]))));

  private readonly closed = new Subject<void>();
  private caughtUpTo = "";

  constructor(readonly thread: ThreadRef) {}

  /** Reads the thread, and follows its run to the end if it has one. */
  async sync() {
    const rejoin = () => this.play(stream(threadPath(this.thread, "/events"), { threadId: this.thread.id }));
    const following = defer(() => this.load()).pipe(
      switchMap((running) => (running ? rejoin() : EMPTY)),
      retry({
        delay: (error, attempt) => {
          if (isRefusal(error)) throw error;
          this.phase.value = "reconnecting";
          return timer(Math.min(100 * 2 ** attempt, longestRetryMs));
        },
      }),
    );
    if (this.phase.value === "idle") this.phase.value = "loading";
    try {
      if (await this.drain(following)) await this.loadRun(this.heard.value.runId);
    } catch (error) {
      this.problem.value = messageOf(error);
    }
    this.settle();
  }

  /** Follows what another client has begun or done, given when the list of threads says that this one changed. */
  catchUp(updatedAt: string) {
    const last = this.runs.value.at(-1);
    if (!last || this.busy.value || updatedAt === this.caughtUpTo) return;
    this.caughtUpTo = updatedAt;
    if (Date.parse(updatedAt) > Date.parse(last.timestamp)) void this.sync();
  }

  /** Resolves once the server has taken the message, or to false if it has not. */
  async send(content: UserMessage["content"]) {
    const message: UserMessage = { id: randomUUID(), role: "user", content };
    this.transcript.addMessage(message);
    const taken = await this.start({ messages: [message] });
    if (!taken) this.transcript.remove(message.id);
    return taken;
  }

  async decide(interruptId: string, payload: { approved: boolean; editedArgs?: unknown; reason?: string }) {
    const resume = [...this.decisions.value, { interruptId, status: "resolved" as const, payload }];
    this.decisions.value = resume;
    if (resume.length < this.interrupts.value.length) return;
    await this.start({ messages: [], resume });
    this.decisions.value = [];
  }

  async stop() {
    await post(threadPath(this.thread, "/cancel")).catch((error: unknown) => (this.problem.value = messageOf(error)));
  }

  /** Lets go of the stream. To the server that looks like a closed tab. */
  close() {
    this.closed.next();
  }

  /** Reads one run's result and intervals, as far as it has got. */
  async loadRun(runId: string) {
    const read = await Promise.all([get<Run>(runPath(this.thread, runId)), this.timeline(runId)]).catch(unlessUnstored);
    if (!read) {
      this.runs.value = this.runs.value.filter((other) => other.runId !== runId);
      return;
    }
    const [run, intervals] = read;
    const known = this.runs.value.find((other) => other.runId === runId);
    if (known?.status === "finished" && run.status === "running") return; // overtaken by a later answer
    batch(() => {
      this.runs.value = known ? this.runs.value.map((other) => (other === known ? run : other)) : [...this.runs.value, run];
      this.intervals.value = [...this.intervals.value.filter((interval) => interval.runId !== runId), ...intervals];
      if (run.error && run.error === this.problem.value) this.problem.value = "";
    });
  }

  private async timeline(run?: string) {
    return (await get<{ intervals: Interval[] }>(threadPath(this.thread, "/timeline", { run }))).intervals;
  }

  private async load() {
    const [thread, intervals] = await Promise.all([get<Thread>(threadPath(this.thread)), this.timeline()]);
    const last = thread.runs.at(-1);
    batch(() => {
      this.transcript.restore(thread.messages);
      this.transcript.state.value = thread.state;
      for (const { type, toolCallId, subagentRunId } of intervals) {
        if (type === "agent" && toolCallId && subagentRunId) this.transcript.link(toolCallId, subagentRunId);
      }
      this.title.value = thread.title;
      this.agent.value = last?.agent ?? "";
      this.runs.value = thread.runs;
      this.intervals.value = intervals;
      this.interrupts.value = last?.interrupts ?? [];
      this.problem.value = "";
    });
    return thread.status === "running";
  }

  private start(input: Pick<RunAgentInput, "messages" | "resume">) {
    this.phase.value = "sending";
    this.problem.value = "";
    return new Promise<boolean>((taken) => {
      void this.run(input, () => taken(true)).then(() => taken(false));
    });
  }

  private async run(input: Pick<RunAgentInput, "messages" | "resume">, onTaken: () => void) {
    const runId = randomUUID();
    const progress = { started: false };
    const started = () => {
      progress.started = true;
      onTaken();
    };
    try {
      const messages = [...(await this.history()), ...input.messages];
      const events = stream(agentPath(this.agent.value, "/agui"), { ...input, messages, threadId: this.thread.id, runId });
      if (await this.drain(this.play(events.pipe(tap(started))))) await this.loadRun(runId);
    } catch (error) {
      if (progress.started) return this.sync();
      this.problem.value = messageOf(error);
    }
    this.settle();
  }

  /** Most agents need only what is new. One that trusts its client would forget what is left out. */
  private async history() {
    if (!findAgent(this.agent.value)?.clientHistory) return [];
    return (await get<Thread>(threadPath(this.thread)).catch(unlessUnstored))?.messages ?? [];
  }

  /** Resolves to whether there were any events. */
  private async drain(frames: Observable<Event[]>) {
    return (await lastValueFrom(frames.pipe(takeUntil(this.closed)), { defaultValue: undefined })) !== undefined;
  }

  private play(events: Observable<Event>) {
    return events.pipe(
      bufferTime(frameMs),
      filter((frame) => frame.length > 0),
      tap((frame) => batch(() => frame.forEach((event) => this.apply(event)))),
    );
  }

  private apply(event: Event) {
    this.transcript.apply(event);
    if (event.type === EventType.RUN_STARTED) {
      this.heard.value = { runId: event.runId, events: [] };
      this.phase.value = "running";
      this.interrupts.value = [];
      threadChanges.value++;
    } else if (event.type === EventType.RUN_FINISHED && event.outcome?.type === "interrupt") {
      this.interrupts.value = event.outcome.interrupts;
    } else if (event.type === EventType.RUN_ERROR) {
      this.problem.value = event.message;
    }
    this.heard.value.events.push(event);
    this.heard.value = { ...this.heard.value };
  }

  private settle() {
    this.phase.value = "idle";
    threadChanges.value++;
  }
}

/** A new thread is not stored yet, and with store "none" a finished one no longer is. */
function unlessUnstored(error: unknown): undefined {
  if (!isNotFound(error)) throw error;
}
