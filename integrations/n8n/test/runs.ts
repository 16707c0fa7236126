import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';

import { version } from '../package.json';
import { FakeMemory, type Output } from './host';
import type { World } from './node.test';
import { keys, lines } from './services';

export const onServer = { provider: 'server', agent: { __rl: true, mode: 'name', value: 'support' } };

export function runTests(world: World) {
	const { outside } = world;

	test("the output has Freshet's keys and those of the older nodes", async () => {
		outside.script({ text: 'Grüße aus Oslo' });
		const node = world.node();
		const output = await node.output();
		const { success, input, content, phase, steps, checkpointer, parallelConfig, memory, usage, configuration } = output;
		assert.deepEqual(
			{ success, input, output: output.output, content, phase, steps, checkpointer, parallelConfig, memory, usage },
			{
				success: true,
				input: 'Hello',
				output: 'Grüße aus Oslo',
				content: 'Grüße aus Oslo',
				phase: version,
				steps: [{ type: 'text', text: 'Grüße aus Oslo' }],
				checkpointer: null,
				parallelConfig: null,
				memory: false,
				usage: { inputTokens: 100, outputTokens: 10, totalTokens: 110, promptTokens: 100, completionTokens: 10 },
			},
		);
		assert.deepEqual(configuration, { ...configuration, provider: 'qiniu', model: 'mock', memoryType: 'buffer', maxIterations: 5, timeout: 30 });
		assert.deepEqual([node.chunks[0].type, node.chat, node.chunks.at(-1)?.type], ['begin', 'Grüße aus Oslo', 'end']);
		assert.equal(outside.requests[0].headers.authorization, `Bearer ${keys.model}`);
		assert.equal(outside.asked[0].temperature, undefined);
	});

	test('settings reach the model as they were written', async () => {
		outside.script({ text: 'ok' });
		await world.node({ parameters: { systemPrompt: 'Costs ${HOME}', promptType: 'define', text: '42', options: { temperature: 0 } } }).output();
		assert.deepEqual(outside.asked[0].messages.map(({ content }) => content), ['Costs ${HOME}', '42']);
		assert.equal(outside.asked[0].temperature, 0);
	});

	test("the context has the node's own default size, not the server's", async () => {
		for (const [options, size] of [[{}, 32000], [{ maxContextTokens: 5000 }, 5000]] as const) {
			outside.script({ text: 'ok' });
			const node = world.node({ parameters: { options } });
			await node.output();
			const { config } = JSON.parse(node.sent[0] as string) as { config: { agents: { n8n: { memory: object } } } };
			assert.deepEqual(config.agents.n8n.memory, { type: 'buffer', maxContextTokens: size });
		}
	});

	test('a media tool makes the default timeout long enough', async () => {
		outside.script({ text: 'ok' });
		const { configuration } = await world.node({ parameters: { builtinTools: ['webSearch', 'ocr', 'imageGenerate', 'videoGenerate'] } }).output();
		assert.ok((configuration as { timeout?: number }).timeout! >= 600);
		assert.equal(outside.asked[0].tools?.length, 4);
	});

	for (const [label, parameters] of Object.entries({
		null: { checkpointer: 'none' },
		memory: { checkpointer: 'memory' },
		server: { checkpointer: 'server' },
		'server:cache': { checkpointer: 'server', storeName: 'cache' },
	})) {
		test(`checkpointer ${label}, over two items of one session`, async () => {
			outside.script({ text: 'Hi Ada' }, { text: 'Ada' });
			const items = await world.node({ parameters, items: ['I am Ada', 'Who am I?'].map((chatInput) => ({ chatInput, sessionId: label })) }).items();
			assert.deepEqual(lines(outside.asked[1]), [...(label === 'null' ? [] : ['user: I am Ada', 'assistant: Hi Ada']), 'user: Who am I?']);
			assert.deepEqual([(items[1].json as unknown as Output).threadId, items[1].json.checkpointer], [label, label === 'null' ? null : label]);
		});
	}

	for (const checkpointer of ['none', 'memory']) {
		test(`connected memory is read and written once, with checkpointer ${checkpointer}`, async () => {
			const memory = new FakeMemory();
			memory.said.push(['human', 'Before'], ['tool', 'cut off from its call'], ['ai', 'Noted']);
			outside.script({ text: 'One' }, { text: 'Two' });
			await world.node({ memory, parameters: { checkpointer, threadId: 'mirror' }, items: [{ chatInput: 'A' }, { chatInput: 'B' }] }).items();
			assert.deepEqual(lines(outside.asked[1]), ['user: Before', 'assistant: Noted', 'user: A', 'assistant: One', 'user: B']);
			assert.deepEqual(memory.said.slice(3), [['human', 'A'], ['ai', 'One'], ['human', 'B'], ['ai', 'Two']]);
		});
	}

	for (const [credential, header, value] of [
		[{ method: 'bearer', token: 'hook-secret' }, 'authorization', 'Bearer hook-secret'],
		[{ method: 'basic', username: 'ops', password: 'hook-secret' }, 'authorization', `Basic ${btoa('ops:hook-secret')}`],
		[{ method: 'headers', secretHeaders: '{"X-Key": "hook-secret"}' }, 'x-key', 'hook-secret'],
	] as const) {
		test(`webhook batches with ${credential.method}`, async () => {
			outside.script({ text: 'a b c' });
			const parameters = { ...world.streaming, streamingLevel: 'verbose', webhookAuthentication: 'credential', delivery: { batchSize: 3 } };
			const output = await world.node({ parameters, credentials: { freshetWebhookApi: credential } }).output();
			assert.deepEqual(outside.batches.map(({ events }) => events.length), [3, 3, 1]);
			assert.ok(outside.to('/hook').every(({ headers }) => headers[header] === value));
			assert.deepEqual(output.streaming, { ...output.streaming, status: 'delivered', eventsDelivered: 7, eventsPending: 0 });
			assert.doesNotMatch(JSON.stringify(output), /hook-secret/);
		});
	}

	for (const [again, shown] of [
		['It ships today', 'It ships today'],
		['It left already', 'It ships\n\nIt left already'],
	]) {
		test(`a retry that says "${again}" repeats no more than it must`, async () => {
			outside.script({ text: 'It ships', then: 'cut' }, { text: again });
			const node = world.node();
			const { output, retryCount } = await node.output();
			assert.deepEqual([output, retryCount, node.chat], [again, 1, shown]);
		});
	}

	test('stopping the execution cancels the run at once', async () => {
		outside.script({ text: 'Once upon', then: 'hang' });
		const stop = new AbortController();
		const parameters = { checkpointer: 'server', storeName: 'cache', threadId: 'a/b?stop' };
		await assert.rejects(world.node({ parameters, signal: stop.signal, onChunk: () => stop.abort() }).output());
		const { runs } = await world.freshet.get<{ runs: Output[] }>('/v1/threads/a%2Fb%3Fstop?store=cache');
		assert.equal(runs[0].finishReason, 'cancelled');
	});

	test("a server's agent needs no admin key, and outlives a crash", async () => {
		outside.script({ text: 'It ships', then: 'hang' }, { text: 'It ships today' });
		const seen = new EventTarget();
		const credentials = { freshetApi: { url: world.freshet.url, apiKey: keys.user } };
		const node = world.node({ parameters: onServer, credentials, onChunk: () => seen.dispatchEvent(new Event('text')) });
		const output = node.output();
		await once(seen, 'text');
		await world.freshet.crashAndRestart();
		assert.deepEqual([(await output).output, node.chat], ['It ships today', 'It ships today']);
	});
}
