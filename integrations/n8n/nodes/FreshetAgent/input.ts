import type { IExecuteFunctions } from 'n8n-workflow';

import type { RunRequest } from './api';
import { asText, type Parameters } from './parameters';

const promptKeys = ['chatInput', 'prompt', 'text', 'message', 'input'];

/** Returns what an item's first run starts from. */
export function inputOf(ctx: IExecuteFunctions, p: Parameters, item: number): RunRequest {
	const threadId = p.text('threadId') || sessionOf(ctx, item) || undefined;
	const type = p.get<string>('promptType', 'auto');
	if (type === 'answers') {
		const answers = p.list('answers', 'Answers');
		if (!threadId || !answers.length) throw p.error('Continuing a thread needs its Thread ID and at least one answer');
		return { threadId, [answers.some((answer) => 'interruptId' in Object(answer)) ? 'resume' : 'toolResults']: answers };
	}
	const { json } = ctx.getInputData()[item];
	const prompt = type === 'define' ? p.text('text') : promptKeys.map((key) => json[key]).find((value) => typeof value === 'string' && value.trim());
	if (typeof prompt === 'string' && prompt.trim()) return { threadId, prompt };
	throw type === 'define'
		? p.error("The prompt is empty: the 'text' parameter has no value")
		: p.error(`The prompt is empty: the input item has no text in ${promptKeys.join(', ')}`, "Set Prompt Type to Define, and fill in the 'text' parameter");
}

/** The session comes with the item, or from the Chat Trigger if a node in between has dropped it. */
function sessionOf(ctx: IExecuteFunctions, item: number): string {
	const own = asText(ctx.getInputData()[item].json.sessionId);
	const trigger = own ? undefined : ctx.getChatTrigger();
	if (!trigger) return own;
	const node = `$(${JSON.stringify(trigger.name)})`;
	return asText(ctx.evaluateExpression(`{{ ${node}.isExecuted ? ${node}.first().json.sessionId : '' }}`, item));
}
