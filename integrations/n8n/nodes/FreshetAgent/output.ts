import type { IDataObject } from 'n8n-workflow';

import { version } from '../../package.json';
import type { Step } from './api';
import { resultOf, type Task } from './task';

/** Returns an item's output: Freshet's result, and the keys that workflows for the older nodes read. */
export function outputOf(task: Task, facts: { checkpointer: string | null; remembers: boolean }): IDataObject {
	const result = resultOf(task);
	const answered = !result.pendingToolCalls && result.finishReason !== 'interrupt' && result.success;
	return {
		// These come first, where the editor shows them.
		...{ output: result.output, success: result.success },
		...result,
		memory: result.memory && facts.remembers,
		usage: { ...result.usage, promptTokens: result.usage.inputTokens, completionTokens: result.usage.outputTokens },
		configuration: { ...result.configuration, maxIterations: result.configuration.maxSteps },
		phase: version,
		content: result.output,
		steps: [...result.intermediateSteps.flatMap(olderSteps), ...(answered ? [{ type: 'text', text: result.output }] : [])],
		checkpointer: facts.checkpointer,
		parallelConfig: null,
	};
}

/** Returns the output of an item that failed with no result. */
export function failureOf(error: Error): IDataObject {
	return { output: '', success: false, finishReason: 'error', error: error.message, timestamp: new Date().toISOString(), phase: version, content: '' };
}

function olderSteps(step: Step): IDataObject[] {
	if (step.type !== 'tool') return step.type === 'text' ? [{ type: 'text', text: step.text }] : [];
	return [
		{ type: 'tool_call', toolName: step.toolName, toolArgs: step.toolArgs },
		{ type: 'tool_result', toolName: step.toolName, toolResult: step.toolResult },
	];
}
