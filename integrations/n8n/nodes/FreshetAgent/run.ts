import type { IExecuteFunctions } from 'n8n-workflow';
import { NodeOperationError, sleep } from 'n8n-workflow';

import type { Ask, Result, RunEvent, RunRequest } from './api';
import type { Chat } from './chat';
import { type ChatModel, serveTurn } from './model';
import { Refusal, type Server } from './server';

/** Long enough for a server to restart. */
const rejoinPatienceMs = 30_000;
const rejoinDelayMs = 500;
const lastWordsMs = 1000;

export interface Ended {
	result: Result;
	/** The model turns that count against the agent's limit. */
	steps: number;
}

/** Follows one run on the server, from its request to its result. */
export class Run {
	private readonly connection = new AbortController();
	private location?: string;
	private readonly steps = new Set<string>();
	private relayFailure?: Error;
	private stopping?: Promise<void>;

	constructor(
		private readonly ctx: IExecuteFunctions,
		private readonly server: Server,
		private readonly chat: Chat,
		private readonly model?: ChatModel,
	) {}

	async start(path: string, request: RunRequest): Promise<Ended> {
		const stopped = this.ctx.getExecutionCancelSignal();
		const onStop = () => void (this.stopping = this.cancel());
		stopped?.throwIfAborted();
		stopped?.addEventListener('abort', onStop);
		try {
			const { location, events } = await this.server.events(path, request, this.connection.signal);
			this.location = location;
			const result = (await this.follow(events)) ?? (await this.rejoin(location));
			return { result, steps: this.steps.size };
		} finally {
			stopped?.removeEventListener('abort', onStop);
			await this.stopping;
			this.connection.abort();
			this.chat.close();
		}
	}

	/** Returns nothing if the stream breaks off. */
	private async follow(events: AsyncIterable<RunEvent>): Promise<Result | undefined> {
		let result: Result | undefined;
		await untilBroken(events, (event) => {
			this.count(event);
			if (event.name === 'freshet.result') result = event.value as Result;
			else if (event.name === 'freshet.relay' && this.model) void this.relay(this.model, event.value as Ask);
			else this.chat.hear(event);
		});
		return result;
	}

	private count({ stepName, subagentRunId }: RunEvent): void {
		if (stepName && !subagentRunId) this.steps.add(stepName);
	}

	private async relay(model: ChatModel, ask: Ask): Promise<void> {
		const { signal } = this.connection;
		try {
			await serveTurn(model, ask, (batch) => this.server.json(`/v1/relay/${ask.id}`, batch, signal), signal);
		} catch (error) {
			// Mostly the run has just ended, and its stream is about to say why.
			this.relayFailure = error as Error;
			await sleep(lastWordsMs);
			this.connection.abort();
		}
	}

	/** A run outlives a broken connection, and one of the server's own agents outlives a restart. */
	private async rejoin(location: string): Promise<Result> {
		if (this.stopping) throw new NodeOperationError(this.ctx.getNode(), 'The execution was stopped');
		const { signal } = this.connection;
		let failure = this.relayFailure;
		// A relayed model is lost with its connection.
		for (let deadline = Date.now() + rejoinPatienceMs; !this.model && !signal.aborted && Date.now() < deadline; await sleep(rejoinDelayMs)) {
			try {
				const result = await this.server.json<Result>(location, undefined, signal);
				if (result.status === 'finished') {
					if (typeof result.output === 'string') this.chat.complete(result.output);
					return result;
				}
				// The server cancels a run that nobody listens to.
				await untilBroken((await this.server.events(sibling(location, 'events'), undefined, signal)).events, (event) => this.count(event));
				deadline = Date.now() + rejoinPatienceMs;
			} catch (error) {
				failure = error as Error;
				if (error instanceof Refusal && error.status < 500) break;
			}
		}
		throw new NodeOperationError(this.ctx.getNode(), 'The connection to the Freshet server broke before the run ended', { description: failure?.message });
	}

	private async cancel(): Promise<void> {
		// If this fails, the server still cancels the run once it has missed its client for a while.
		if (this.location) await Promise.allSettled([this.server.json(sibling(this.location, 'cancel'), {}, AbortSignal.timeout(5000))]);
		this.connection.abort();
	}
}

/** Returns the path of another route on the thread of a run's location. */
const sibling = (location: string, route: string) => location.replace(/\/runs\/[^/?]+(?=\?|$)/, `/${route}`);

/** What has been heard tells whether the stream was whole. */
async function untilBroken(events: AsyncIterable<RunEvent>, hear: (event: RunEvent) => void): Promise<void> {
	const read = async () => {
		for await (const event of events) hear(event);
	};
	await Promise.allSettled([read()]);
}
