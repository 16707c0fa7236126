// Event streams, read and checked by the AG-UI client. Its runAgent copies the
// whole conversation for each event, so the console applies events itself.
import { enforceEvents, HttpAgent, verifyEvents } from "@ag-ui/client";
import { type Event, EventType, PROTOCOL_VERSION, type RunAgentInput } from "@ag-ui/core";
import { concatWith, defer, finalize, map, type Observable, takeWhile, throwError } from "rxjs";
import { request } from "./http";

const isFinal = (event: Event) => event.type === EventType.RUN_FINISHED || event.type === EventType.RUN_ERROR;

/** The codes with which the server ends a stream while its run goes on. */
const brokenOff = ["unavailable", "too_slow"];

const portionBytes = 8192;
const newline = 10;

/** Hands a burst of events over some lines at a time, so that the page can draw and take input in between. */
async function requestInPortions(path: string, init: RequestInit) {
  const response = await request(path, init);
  const portions = new TransformStream<Uint8Array, Uint8Array>({
    async transform(chunk, out) {
      for (let from = 0, to; from < chunk.length; from = to) {
        to = chunk.indexOf(newline, from + portionBytes) + 1 || chunk.length;
        out.enqueue(chunk.subarray(from, to));
        // A hidden page has nothing to draw, and its timers are slowed.
        if (to < chunk.length && !document.hidden) await new Promise((resume) => setTimeout(resume));
      }
    },
  });
  return new Response(response.body?.pipeThrough(portions), response);
}

/** Completes after the run's final event, and fails if the stream ends before the run does. */
export function stream(path: string, input: Partial<RunAgentInput> & { threadId: string }): Observable<Event> {
  return defer(() => {
    const agent = new HttpAgent({ url: path, fetch: requestInPortions });
    return agent.run({ runId: "", messages: [], tools: [], context: [], protocolVersion: PROTOCOL_VERSION, ...input }).pipe(
      enforceEvents(),
      verifyEvents(),
      map((checked) => {
        const event = checked as Event;
        if (event.type === EventType.RUN_ERROR && brokenOff.includes(event.code ?? "")) throw new Error(event.message);
        return event;
      }),
      concatWith(throwError(() => new Error("The stream ended before its run did."))),
      takeWhile((event) => !isFinal(event), true),
      finalize(() => agent.abortController.abort()),
    );
  });
}
