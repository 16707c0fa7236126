import assert from 'node:assert/strict';
import { test } from 'node:test';

import { FakeModel, type Output, tool } from './host';
import type { World } from './node.test';
import { lines } from './services';

export function modelTests(world: World) {
	const usage_metadata = { input_tokens: 7, output_tokens: 3 };

	test('a tool round, with the signed reasoning given back', async () => {
		const content = [{ type: 'thinking', thinking: 'Look it up', signature: 'signed' }];
		const tool_call_chunks = [{ id: 'toolu_0123456789', name: 'order', args: '{"id": 7}' }];
		const model = new FakeModel(['Let me see.', { content, tool_call_chunks, usage_metadata }], ['It ships', ' today.', { usage_metadata }]);
		world.outside.script();
		const node = world.node({ model, tools: [tool('order', 'Order')], nodes: { Order: () => ({ response: 'shipped' }) }, parameters: world.streaming });
		const output = await node.output();

		assert.deepEqual([output.output, output.reasoning, output.usage.totalTokens], ['It ships today.', 'Look it up', 20]);
		assert.equal(node.chat, 'Let me see.\n\nIt ships today.');
		assert.deepEqual(model.bound, [{ type: 'function', function: { name: 'order', description: 'Does order', parameters: { type: 'object', properties: {} } } }]);
		const [, , call, result] = model.asked[1].messages;
		assert.deepEqual([call.content, call.tool_calls], [content, [{ type: 'tool_call', id: 'toolu_0123456789', name: 'order', args: { id: 7 } }]]);
		assert.deepEqual(result, { role: 'tool', content: 'shipped', tool_call_id: 'toolu_0123456789' });
		assert.doesNotMatch(JSON.stringify(world.outside.batches), /freshet\.relay|helpful assistant/);
	});

	test('many deltas arrive whole and in order', async () => {
		const words = Array.from({ length: 5000 }, (_, i) => `${i}é `);
		const node = world.node({ model: new FakeModel(words) });
		assert.deepEqual([(await node.output()).output, node.chat], [words.join(''), words.join('')]);
	});

	test('a reply that breaks off is asked for again', async () => {
		const model = new FakeModel(['It ', new Error('socket hang up')], ['It ', 'ships']);
		const node = world.node({ model });
		assert.deepEqual([(await node.output()).retryCount, node.chat], [1, 'It ships']);
		assert.deepEqual(lines(model.asked[1]), ['user: Hello']);
	});

	test("a model's error is passed on without its key", async () => {
		const model = new FakeModel([new Error('Incorrect key: key-that-stays-in-n8n')]);
		await assert.rejects(world.node({ model }).output(), { message: 'relay/fake: Incorrect key: [redacted]' });
	});

	test('an answer that was cut off is no success, however that is said', async () => {
		for (const ending of [
			{ response_metadata: { finish_reason: 'length' } },
			{ additional_kwargs: { stop_reason: 'max_tokens' } },
			{ content: [], response_metadata: { model_provider: 'openai' } },
		]) {
			const { success, finishReason, output } = await world.node({ model: new FakeModel(['Once upon', ending]), onError: 'continueRegularOutput' }).output();
			assert.deepEqual([success, finishReason, output], [false, 'length', 'Once upon']);
		}
	});

	test("Gemini gets its signatures back, but not its thinking blocks", async () => {
		const turn = { content: [{ type: 'thinking', thinking: 'Hm' }], additional_kwargs: { signatures: ['s'] }, response_metadata: { model_provider: 'google-genai' } };
		const model = new FakeModel([{ ...turn, tool_calls: [{ id: 'call-0123456789', name: 'order', args: {} }] }], ['ok']);
		await world.node({ model, tools: [tool('order', 'Order')], nodes: { Order: () => ({}) } }).output();
		const { content, additional_kwargs } = model.asked[1].messages[2];
		assert.deepEqual([content, additional_kwargs], ['', turn.additional_kwargs]);
	});

	test('stopping the execution stops the model and the run', async () => {
		const [model, stop] = [new FakeModel(['Once', 'hang']), new AbortController()];
		const parameters = { checkpointer: 'server', threadId: 'relay-stop' };
		await assert.rejects(world.node({ model, parameters, signal: stop.signal, onChunk: () => stop.abort() }).output());
		assert.ok(model.signal?.aborted);
		assert.equal((await world.freshet.get<{ runs: Output[] }>('/v1/threads/relay-stop')).runs[0].finishReason, 'cancelled');
	});
}
