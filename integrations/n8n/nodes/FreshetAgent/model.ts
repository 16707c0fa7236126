// Serves the turns that the server asks for with the connected LangChain model.
import type { IExecuteFunctions } from 'n8n-workflow';
import { NodeConnectionTypes, NodeOperationError } from 'n8n-workflow';

import type { Ask, RelayBatch, RelayCall } from './api';
import { asObject, asText } from './parameters';

type Fields = Record<string, unknown>;

interface Chunk {
	text: string;
	content: string | Fields[];
	additional_kwargs: Fields;
	response_metadata: Fields;
	tool_call_chunks?: Array<{ id?: string; name?: string; args?: string }>;
	tool_calls?: Array<{ id?: string; name: string; args: unknown }>;
	usage_metadata?: {
		input_tokens: number;
		output_tokens: number;
		input_token_details?: { cache_read?: number; cache_creation?: number };
		output_token_details?: { reasoning?: number };
	};
	concat(next: Chunk): Chunk;
}

interface Streamer {
	stream(messages: Fields[], options: { signal: AbortSignal }): Promise<AsyncIterable<Chunk>>;
}

export interface ChatModel extends Streamer {
	model?: string;
	apiKey?: unknown;
	bindTools(tools: Fields[]): Streamer;
}

/** A turn as the provider wrote it, signed reasoning and all, which it wants back with the calls' results. */
interface Echo {
	callIds: string;
	message: Fields;
}

export async function connectedModel(ctx: IExecuteFunctions, item: number): Promise<ChatModel> {
	const type = NodeConnectionTypes.AiLanguageModel;
	const isConnected = ctx.getParentNodes(ctx.getNode().name, { connectionType: type, depth: 1 }).some((node) => !node.disabled);
	if (!isConnected) {
		throw new NodeOperationError(ctx.getNode(), 'No model is connected', {
			description: 'Connect a chat model to the Model input, or choose another AI Provider',
		});
	}
	const model = (await ctx.getInputConnectionData(type, item)) as Partial<ChatModel> | undefined;
	if (typeof model?.bindTools !== 'function') {
		throw new NodeOperationError(ctx.getNode(), 'The connected model cannot call tools', {
			description: 'Connect a chat model that supports tool calling',
		});
	}
	return model as ChatModel;
}

/** Posts one batch at a time, each with whatever piled up during the one before. It fails only if a post does. */
export async function serveTurn(model: ChatModel, ask: Ask, post: (batch: RelayBatch) => Promise<unknown>, signal: AbortSignal) {
	const deltas: RelayBatch['deltas'] = [];
	let end: RelayBatch['end'];
	let wake = () => {};
	void generate(model, ask, signal, (delta) => {
		deltas.push(delta);
		wake();
	}).then((ending) => {
		end = ending;
		wake();
	});
	for (let last = false; !last; ) {
		if (!deltas.length && !end) await new Promise<void>((resolve) => (wake = resolve));
		last = end !== undefined;
		await post({ deltas: deltas.splice(0), end });
	}
}

async function generate(model: ChatModel, ask: Ask, signal: AbortSignal, onDelta: (delta: RelayBatch['deltas'][0]) => void): Promise<RelayBatch['end']> {
	let whole: Chunk | undefined;
	try {
		const bound = ask.tools.length ? model.bindTools(ask.tools.map((tool) => ({ type: 'function', function: tool }))) : model;
		for await (const chunk of await bound.stream(messagesOf(ask), { signal })) {
			whole = whole?.concat(chunk) ?? chunk;
			const delta = { reasoning: reasoningOf(chunk), text: chunk.text };
			if (delta.reasoning || delta.text) onDelta(delta);
		}
		return whole ? endOf(whole) : { error: 'the model sent nothing', retryable: true };
	} catch (error) {
		const { message, description } = error as { message?: string; description?: string };
		const text = [message, description !== message && description].filter(Boolean).join(': ') || 'the model failed';
		return {
			error: typeof model.apiKey === 'string' && model.apiKey.length >= 8 ? text.replaceAll(model.apiKey, '[redacted]') : text,
			// The model's node has its own retries, but only until the reply begins.
			retryable: whole !== undefined,
			overflow: /context (length|window|size)|context_length|(prompt|input) is too long/i.test(text),
		};
	}
}

const idsOf = (calls: RelayCall[]) => calls.map((call) => call.id).join();

function messagesOf({ system, messages }: Ask): Fields[] {
	const converted = messages.map(({ role, text, calls, callId, opaque }): Fields => {
		if (role === 'tool') return { role, content: text, tool_call_id: callId };
		if (!calls) return { role, content: text };
		const echo = opaque as Echo | undefined;
		return {
			role,
			content: text,
			// The server renames calls whose ids could clash, and then the echo would not fit.
			...(echo?.callIds === idsOf(calls) && echo.message),
			tool_calls: calls.map((call) => ({ type: 'tool_call', id: call.id, name: call.name, args: asObject(call.arguments) ?? {} })),
		};
	});
	return system ? [{ role: 'system', content: system }, ...converted] : converted;
}

function reasoningOf({ content, additional_kwargs: extra }: Chunk): string {
	const blocks = typeof content === 'string' ? [] : content.map((block) => block.thinking ?? block.reasoning);
	const textOf = (pieces: unknown[]) => pieces.filter((piece) => typeof piece === 'string').join('');
	return textOf(blocks) || textOf([extra.reasoning_content]);
}

function endOf(whole: Chunk): RelayBatch['end'] {
	const { content, additional_kwargs, response_metadata, usage_metadata: usage } = whole;
	// The chunks hold the arguments as written; tool_calls would pass off broken JSON as whole.
	const written = whole.tool_call_chunks?.length ? whole.tool_call_chunks : (whole.tool_calls ?? []);
	const calls = written.map((call) => ({ id: call.id ?? '', name: call.name ?? '', arguments: asText(call.args) }));
	// LangChain's Gemini refuses its own thinking blocks, and keeps the signatures elsewhere.
	const taken = response_metadata.model_provider === 'google-genai' ? whole.text : content;
	const echo: Echo = { callIds: idsOf(calls), message: { content: taken, additional_kwargs, response_metadata } };
	return {
		calls,
		finish: finishOf(whole),
		opaque: calls.length ? echo : undefined,
		usage: usage && {
			input: usage.input_tokens,
			output: usage.output_tokens,
			reasoning: usage.output_token_details?.reasoning,
			cacheRead: usage.input_token_details?.cache_read,
			cacheWrite: usage.input_token_details?.cache_creation,
		},
	};
}

/** LangChain passes on each provider's own word for why a turn ended. */
function finishOf({ content, additional_kwargs, response_metadata }: Chunk) {
	const said = { ...additional_kwargs, ...response_metadata };
	// Of OpenAI's Responses API it passes on only a completed ending, so there none means cut off.
	if (said.model_provider === 'openai' && Array.isArray(content) && !said.status && !said.finish_reason) return 'length';
	if (said.refusal) return 'content_filter';
	const reason = asText([said.finish_reason, said.stop_reason, said.finishReason, said.done_reason, said.incomplete_details]);
	if (/length|max_(output_)?tokens/i.test(reason)) return 'length';
	if (/content_filter|refusal|safety|prohibited|recitation/i.test(reason)) return 'content_filter';
	return undefined;
}
