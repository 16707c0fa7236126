import type { EngineRequest, IDataObject, IExecuteFunctions } from 'n8n-workflow';

import type { RunRequest } from './api';
import { Chat } from './chat';
import { configOf } from './config';
import { inputOf } from './input';
import { connectedMemory, recall } from './memory';
import { connectedModel } from './model';
import { outputOf } from './output';
import { asText, Parameters } from './parameters';
import { Run } from './run';
import { Refusal, Server } from './server';
import { continuationOf, stepsOf, type Task, transcriptOf } from './task';
import { connectedTools, definitionOf, handOver } from './tools';

/** Waiting for the webhook keeps a task's runs in order there, and makes the output's counts final. */
const webhookWaitMs = 2000;

/** Adds one run to an item's task. It returns the item's output, or calls for n8n to run first. */
export async function advance(ctx: IExecuteFunctions, item: number, task: Task): Promise<{ output: IDataObject } | Pick<EngineRequest, 'actions'>> {
	const p = Parameters.ofItem(ctx, item);
	const input = task.length ? undefined : inputOf(ctx, p, item);
	const model = p.provider === 'connected' ? await connectedModel(ctx, item) : undefined;
	const isOnServer = p.provider === 'server';
	const path = isOnServer ? `/v1/agents/${encodeURIComponent(p.chosen('agent', 'agent'))}/runs` : '/v1/runs';
	const { config, checkpointer } = isOnServer ? { config: undefined, checkpointer: 'server' } : await configOf(p, model && (model.model || 'connected'));
	const tools = await connectedTools(ctx, item);
	const memory = p.text('options.memoryType') === 'none' ? undefined : await connectedMemory(ctx, item);
	const server = await Server.of(ctx);

	const common: RunRequest = {
		config,
		tools: [...tools.map(definitionOf), ...p.list('toolDefinitions', 'Tool Definitions')],
		webhookWaitMs: task.some(({ result }) => result.streaming?.eventsPending) ? 0 : webhookWaitMs,
	};
	const chat = new Chat(ctx, item, stepsOf(task).some(({ type, subagentRunId }) => type === 'text' && !subagentRunId));
	const start = (request: RunRequest) => new Run(ctx, server, chat, model).start(path, { ...common, ...request });

	const { result, steps } = input
		? await start({ ...input, history: input.prompt ? await recall(memory) : undefined })
		: await carryOn(p, task, checkpointer, start, async () => [...(await recall(memory)), ...transcriptOf(task, asText(task[0].result.input))]);

	const handed = result.pendingToolCalls && p.get('options.autoExecuteTools', true) ? handOver(result.pendingToolCalls, tools, item) : undefined;
	task.push({ result, steps, handovers: handed?.handovers ?? [] });
	if (handed) return { actions: handed.actions };

	const prompt = asText(task[0].result.input);
	if (result.finishReason === 'stop' && prompt) await memory?.saveContext({ input: prompt }, { output: asText(result.output) });
	return { output: outputOf(task, { checkpointer, remembers: Boolean(memory ?? checkpointer) }) };
}

/**
 * Gives the server the results of the calls. A thread that is only in its memory
 * may be gone by then, after a restart or a slow approval, and is started again.
 */
async function carryOn<T>(
	p: Parameters,
	task: Task,
	checkpointer: string | null,
	start: (request: RunRequest) => Promise<T>,
	transcript: () => Promise<RunRequest['history']>,
): Promise<T> {
	const { threadId, toolResults, spent } = continuationOf(task);
	const attempts = [() => start({ threadId, toolResults, spent })];
	if (checkpointer === null || checkpointer === 'memory') attempts.push(async () => await start({ threadId, history: await transcript(), spent }));
	// With no checkpointer nothing is lost by leaving the id to another message.
	if (checkpointer === null) attempts.push(async () => await start({ history: await transcript(), spent }));
	let refusal: Refusal | undefined;
	for (const attempt of attempts) {
		const outcome = await attempt().catch((error: unknown) => (error instanceof Refusal && error.status === 400 ? error : Promise.reject(error as Error)));
		if (!(outcome instanceof Refusal)) return outcome;
		refusal ??= outcome;
	}
	throw p.error('The tools have run, but the thread did not take their results. A newer message may have taken it over.', refusal?.message);
}
