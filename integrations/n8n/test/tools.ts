import assert from 'node:assert/strict';
import { test } from 'node:test';

import type { IDataObject } from 'n8n-workflow';

import { type Setup, tool } from './host';
import type { World } from './node.test';
import { onServer } from './runs';
import { keys, lines, type Turn } from './services';

export function toolTests(world: World) {
	const { outside } = world;
	const order: Setup = { tools: [tool('order', 'Order')], nodes: { Order: ({ id }) => ({ id, status: 'shipped' }) } };
	const lookUp = (id: number): Turn => ({ calls: [['order', { id }]] });
	const delivered = (type: string) => outside.batches.flatMap(({ events }) => events).filter((event) => event.type === type);

	test('usage, steps and the webhook cover all the runs of an item', async () => {
		outside.script({ text: 'First.', ...lookUp(1) }, lookUp(2), { text: 'Both shipped' });
		const node = world.node({ ...order, parameters: world.streaming });
		const output = await node.output();
		assert.deepEqual([output.input, output.output, output.usage.totalTokens, output.toolsExecuted], ['Hello', 'Both shipped', 330, 2]);
		assert.deepEqual(output.tools, [{ name: 'order', description: 'Does order' }]);
		const results = ['[{"id":1,"status":"shipped"}]', '[{"id":2,"status":"shipped"}]'];
		assert.deepEqual(output.intermediateSteps.map((step) => (step.type === 'tool' ? step.toolResult : step.text)), ['First.', ...results]);
		assert.deepEqual((output.steps as IDataObject[]).map(({ type }) => type), ['text', 'tool_call', 'tool_result', 'tool_call', 'tool_result', 'text']);
		assert.deepEqual(delivered('TOOL_CALL_RESULT').map(({ content }) => content), results);
		assert.deepEqual([...new Set(outside.batches.map(({ runId }) => runId))], output.runIds);
		assert.equal(output.streaming?.eventsDelivered, outside.batches.flatMap(({ events }) => events).length);
		assert.doesNotMatch(node.stored.join() + JSON.stringify(output), new RegExp(Object.values(keys).join('|')));
	});

	for (const [whose, parameters] of Object.entries({ "the node's": { options: { maxIterations: 2 } }, "a server agent's": onServer })) {
		test(`${whose} limit on steps holds for the whole item`, async () => {
			outside.script(lookUp(1), lookUp(2), lookUp(3));
			const { finishReason, error, toolsExecuted } = await world.node({ ...order, parameters, onError: 'continueRegularOutput' }).output();
			assert.deepEqual([finishReason, outside.asked.length, toolsExecuted], ['max_steps', 2, 2]);
			assert.match(error!, /limit of 2 steps/);
		});
	}

	test("the timeout counts the tools' time, and the webhook hears of it", async () => {
		outside.script(lookUp(1), lookUp(2), { text: 'Too late' });
		const node = world.node({ ...order, nodeMs: 16_000, parameters: world.streaming });
		await assert.rejects(node.output(), { message: /timed out after (29\.9\d*|30(\.0\d)?)s/, description: /Raise Timeout/ });
		assert.deepEqual([outside.asked.length, delivered('RUN_ERROR')[0].code], [2, 'timeout']);
	});

	test("a toolkit's tool is told its name, and a failure goes to the model", async () => {
		outside.script({ calls: [['read', { path: 'a' }], ['write', {}]] }, { text: 'ok' });
		const Files = (input: IDataObject) => (input.tool === 'read' ? { response: `read ${input.path as string}` } : { error: 'read-only' });
		await world.node({ tools: [{ tools: [tool('read', 'Files'), tool('write', 'Files')] }], nodes: { Files } }).output();
		assert.deepEqual(lines(outside.asked[1]).slice(-2), ['tool: read a', 'tool: Error: read-only']);
	});

	const gated = [{ tools: [tool('refund', 'Ask', 'Refund')] }, tool('order', 'Order')];
	const refundAndLookUp: Turn = { calls: [['refund', { toolParameters: { id: 7 }, hitlParameters: { why: 'late' } }], ['order', { id: 7 }]] };
	for (const approved of [true, false]) {
		test(`a gated tool that is ${approved ? 'approved' : 'refused'}`, async () => {
			outside.script(refundAndLookUp, { text: 'Done' });
			const ran: object[] = [];
			const node = (json: IDataObject) => (input: IDataObject) => (ran.push(input), json);
			const nodes = { Ask: node({ data: { approved } }), Refund: node({ response: 'refunded' }), Order: node({ response: 'shipped' }) };
			const { toolsExecuted } = await world.node({ tools: gated, nodes }).output();
			assert.deepEqual(ran, [{ why: 'late', toolParameters: { id: 7 }, tool: 'refund' }, { id: 7 }, ...(approved ? [{ id: 7, tool: 'refund' }] : [])]);
			assert.match(lines(outside.asked[1]).slice(-2).join(), approved ? /^tool: refunded,tool: shipped$/ : /did not approve.*,tool: shipped$/);
			assert.equal(toolsExecuted, approved ? 2 : 1);
		});
	}

	test('with no checkpointer, an approval outlasts a restart of the server and the timeout', async () => {
		outside.script({ calls: [['refund', { toolParameters: {} }]] }, { text: 'Done' });
		const Ask = () => world.freshet.crashAndRestart().then(() => ({ data: { approved: true } }));
		const setup = { tools: gated, nodes: { Ask, Refund: () => ({ response: 'refunded' }) }, nodeMs: 20_000, parameters: { threadId: 'slow' } };
		const { output, threadId } = await world.node(setup).output();
		assert.deepEqual([output, threadId, lines(outside.asked[1])], ['Done', 'slow', ['user: Hello', 'assistant: ', 'tool: refunded']]);
	});

	test('a newer message on a stored thread is named as the cause', async () => {
		outside.script(lookUp(1), { text: 'Never mind' });
		const parameters = { checkpointer: 'server', threadId: 'overtaken' };
		const Order = () => world.node({ parameters }).output().then(() => ({}));
		await assert.rejects(world.node({ ...order, parameters, nodes: { Order } }).output(), /newer message/);
	});

	test('listed HTTP and Function tools run on the server', async () => {
		outside.script({ calls: [['order', { id: 7 }], ['vat', { net: 8 }]] }, { text: 'ok' });
		const schema = (name: string) => JSON.stringify({ type: 'object', properties: { [name]: { type: 'number' } }, required: [name] });
		const tool = [
			{ name: 'order', parameters: schema('id'), url: `${outside.url}/orders/{id}`, headers: '{"X-Shop": "north"}' },
			{ name: 'vat', parameters: schema('net'), type: 'function', code: 'return args.net * 1.25' },
		];
		await world.node({ parameters: { tools: { tool } } }).output();
		assert.deepEqual(lines(outside.asked[1]).slice(-2), ['tool: {"ok":true,"result":{"status":"shipped"}}', 'tool: 10']);
		assert.equal(outside.to('/orders/7')[0].headers['x-shop'], 'north');
	});

	for (const [why, setup] of Object.entries<Setup>({
		'a definition': { parameters: { toolDefinitions: '[{"type": "function", "function": {"name": "order"}}]' } },
		'auto-execute being off': { tools: order.tools, parameters: { options: { autoExecuteTools: false } } },
	})) {
		test(`a call left pending by ${why} can be answered by another node`, async () => {
			outside.script(lookUp(7), { text: 'Shipped' });
			const { pendingToolCalls: [call] = [], threadId, toolsExecuted } = await world.node(setup).output();
			assert.deepEqual([call.name, call.arguments, toolsExecuted], ['order', { id: 7 }, 0]);
			const answers = JSON.stringify([{ id: call.id, content: 'on its way' }]);
			await world.node({ parameters: { promptType: 'answers', threadId, answers } }).output();
			assert.deepEqual(lines(outside.asked[1]), ['user: Hello', 'assistant: ', 'tool: on its way']);
		});
	}

	test("a server agent's interrupt can be approved by another node", async () => {
		outside.script({ calls: [['refund', {}]] }, { text: 'Done' });
		const { interrupts, threadId } = await world.node({ parameters: onServer }).output();
		const answers = JSON.stringify([{ interruptId: (interrupts as IDataObject[])[0].id, status: 'resolved', payload: { approved: true } }]);
		await world.node({ parameters: { ...onServer, promptType: 'answers', threadId, answers } }).output();
		assert.equal(lines(outside.asked[1]).at(-1), 'tool: refunded');
	});
}
