// Each handover of tool calls ends a run on the server. A task is all the runs for one item.
import type { Message, RunRequest, Step, Streaming, ToolInfo, Usage } from './api';
import type { Ended } from './run';
import type { Handover } from './tools';

export type Task = Array<Ended & { handovers: Handover[] }>;

const sum = (numbers: number[]) => numbers.reduce((a, b) => a + b, 0);

const handoversOf = (task: Task) => task.flatMap(({ handovers }) => handovers);

export const stepsOf = (task: Task): Step[] =>
	task.flatMap(({ result, handovers }) => [
		...result.intermediateSteps,
		...handovers.flatMap(({ step }) => (step ? [{ ...step, agent: result.agent }] : [])),
	]);

/** The time spent working, which leaves out waits for approval. */
export const timeOf = (task: Task) =>
	Math.round(sum(task.map(({ result }) => result.executionTime)) + sum(handoversOf(task).map(({ step }) => step?.durationMs ?? 0)));

/** Returns the task's steps as messages, for a server that no longer has them. */
export function transcriptOf(task: Task, prompt: string): Message[] {
	const messages: Message[] = [{ id: 'prompt', role: 'user', content: prompt }];
	let content = '';
	for (const step of stepsOf(task)) {
		if (step.type === 'text') content = step.text;
		if (step.type !== 'tool') continue;
		const { toolCallId: id, toolName: name, toolArgs, toolResult } = step;
		messages.push(
			{ id: `call-${id}`, role: 'assistant', content, toolCalls: [{ id, type: 'function', function: { name, arguments: JSON.stringify(toolArgs) } }] },
			{ id: `result-${id}`, role: 'tool', content: toolResult, toolCallId: id },
		);
		content = '';
	}
	return messages;
}

/** Returns the request that gives the last run its results. */
export function continuationOf(task: Task): RunRequest {
	const { result, handovers } = task[task.length - 1];
	return {
		threadId: result.threadId,
		toolResults: handovers.map(({ call, step }) => ({ id: call.id, content: step?.toolResult, isError: step?.isError })),
		spent: { steps: sum(task.map(({ steps }) => steps)), ms: timeOf(task) },
	};
}

/** Returns the result that the task would have had as one run. */
export function resultOf(task: Task) {
	const results = task.map(({ result }) => result);
	const [first, last] = [results[0], results[results.length - 1]];
	const ran = handoversOf(task).filter((handover) => handover.ran);
	const tools: ToolInfo[] = [...results.flatMap((r) => r.tools), ...ran.map(({ call, description }) => ({ name: call.name, description }))];
	const modelCalls = results.flatMap((r) => r.modelCalls ?? []);
	const usageOf = (agent?: string) => totalUsage(modelCalls.filter((call) => !agent || call.agent === agent).map((call) => call.usage));
	const notices = [...new Set(results.flatMap((r) => r.notices ?? []))];
	return {
		...last,
		input: first.input,
		threadId: first.threadId,
		runIds: results.map((r) => r.runId),
		reasoning: results.flatMap((r) => r.reasoning ?? []).join('\n\n'),
		executionTime: timeOf(task),
		intermediateSteps: stepsOf(task),
		tools: [...new Map(tools.map((tool) => [tool.name, tool])).values()],
		toolsExecuted: sum(results.map((r) => r.toolsExecuted)) + ran.length,
		retryCount: sum(results.map((r) => r.retryCount)),
		usage: usageOf(),
		usageByAgent: Object.fromEntries([...new Set(modelCalls.map((call) => call.agent))].map((agent) => [agent, usageOf(agent)])),
		modelCalls,
		...(notices.length > 0 && { notices }),
		...(last.streaming && { streaming: totalStreaming(results.flatMap((r) => r.streaming ?? [])) }),
	};
}

/** Adds up each count that any of the records has. */
function addCounts(records: object[]): Record<string, number> {
	const totals: Record<string, number> = {};
	for (const [name, value] of records.flatMap((record) => Object.entries(record))) {
		if (typeof value === 'number') totals[name] = (totals[name] ?? 0) + value;
	}
	return totals;
}

function totalUsage(parts: Usage[]): Usage {
	const { costUSD, ...counts } = addCounts(parts);
	const isPriced = parts.length > 0 && parts.every((part) => part.costUSD !== undefined);
	return {
		inputTokens: 0,
		outputTokens: 0,
		totalTokens: 0,
		...counts,
		...(parts.some((part) => part.incomplete) && { incomplete: true }),
		...(isPriced && { costUSD: Number(costUSD.toFixed(12)) }),
	};
}

function totalStreaming(parts: Streaming[]): Streaming {
	const last = parts[parts.length - 1];
	const behind = parts.filter((part) => part.status !== 'delivered').pop();
	return { ...last, ...addCounts(parts), status: (behind ?? last).status };
}
