import type { IExecuteFunctions } from 'n8n-workflow';
import { NodeConnectionTypes } from 'n8n-workflow';

import type { Message } from './api';

export interface Memory {
	loadMemoryVariables(values: object): Promise<{ chat_history?: Array<{ text: string; getType(): string }> }>;
	saveContext(input: { input: string }, output: { output: string }): Promise<void>;
}

export async function connectedMemory(ctx: IExecuteFunctions, item: number) {
	return (await ctx.getInputConnectionData(NodeConnectionTypes.AiMemory, item)) as Memory | undefined;
}

/** Returns what was said. Tool calls are left out, as a memory's window may have cut them from their results. */
export async function recall(memory: Memory | undefined): Promise<Message[]> {
	const stored = (await memory?.loadMemoryVariables({}))?.chat_history ?? [];
	const roles: Partial<Record<string, Message['role']>> = { human: 'user', ai: 'assistant' };
	return stored.flatMap((message, i) => {
		const role = roles[message.getType()];
		return role && message.text ? [{ id: `memory-${i}`, role, content: message.text }] : [];
	});
}
