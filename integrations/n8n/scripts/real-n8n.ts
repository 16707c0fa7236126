// Runs the packed node in real n8n, which must be on the PATH; docs/n8n.md says how to get it there.
// With --keep, n8n stays up afterwards, for a look at the editor.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync, rmSync } from 'node:fs';
import type { ServerResponse } from 'node:http';
import { loadavg } from 'node:os';
import { join } from 'node:path';
import { after, before, test } from 'node:test';

import type { INodeCredentials, INodeParameters, NodeConnectionType } from 'n8n-workflow';

import type { Output } from '../test/host';
import { keys, lines, Outside, scratchFolder, startFreshet } from '../test/services';
import { N8n, type Node, owner, streamedText, type Workflow } from './n8n';

const folder = scratchFolder();
const outside = new Outside();
let freshet: Awaited<ReturnType<typeof startFreshet>>;
let n8n: N8n;
let credentials: Record<string, INodeCredentials>;

before(async () => {
	freshet = await startFreshet(folder, await outside.start());
	n8n = await N8n.start(folder);
	const model = { apiKey: keys.model, url: `${outside.url}/v1` };
	credentials = {
		'Freshet Agent': {
			...(await n8n.credential('freshetApi', { url: freshet.url, apiKey: keys.admin })),
			...(await n8n.credential('freshetQiniuApi', model)),
			...(await n8n.credential('freshetWebhookApi', { method: 'bearer', token: 'hook-secret' })),
		},
		Model: await n8n.credential('openAiApi', model),
		Ask: await n8n.credential('telegramApi', { accessToken: 'token', baseUrl: outside.url }),
	};
});

after(async () => {
	if (process.argv.includes('--keep')) {
		console.log(`n8n is at ${n8n.url} (${owner.email}, ${owner.password}). Press Ctrl+C to stop.`);
		outside.reply = () => ({ text: 'This model is scripted.' });
		await once(process, 'SIGINT');
	}
	await n8n?.stop();
	await freshet?.stop();
	outside.stop();
	rmSync(folder, { recursive: true });
});

/** Returns one of the shipped workflows, pointed at the stand-ins. */
function shipped(file: string): Workflow {
	const text = readFileSync(join(__dirname, '../workflows', file), 'utf8');
	return JSON.parse(text.replace('https://shop.example', outside.url).replace('https://ops.example/agent-events', `${outside.url}/hook`)) as Workflow;
}

const publish = (name: string, workflow: Workflow) =>
	n8n.publish({ ...workflow, name, nodes: workflow.nodes.map((node) => ({ ...node, credentials: credentials[node.name] })) });

function set(workflow: Workflow, name: string, fields: Partial<Node>, parameters: INodeParameters = {}): Workflow {
	const node = workflow.nodes.find((one) => one.name === name)!;
	Object.assign(node, { parameters: { ...node.parameters, ...parameters } }, fields);
	return workflow;
}

function wire(workflow: Workflow, from: string, to: string, type: NodeConnectionType): void {
	workflow.connections[from] = { [type]: [[{ node: to, type, index: 0 }]] };
}

const patience = { timeout: 90_000 };
const lookUp = { calls: [['order', { number: 7 }]] as Array<[string, object]> };

test('a connected model with a tool and memory, over two turns', patience, async () => {
	const chat = await publish('Chat', shipped('chat.json'));
	outside.script({ text: 'Let me see.', ...lookUp }, { text: 'It has shipped.' }, { text: 'Number 7.' });
	assert.equal(await streamedText(chat({ sessionId: 's', chatInput: 'Where is order 7?' })), 'Let me see.\n\nIt has shipped.');
	assert.equal(await streamedText(chat({ sessionId: 's', chatInput: 'Which one?' })), 'Number 7.');
	assert.equal(outside.to('/orders/7').length, 1);
	assert.match(JSON.stringify(outside.asked[0].tools), /"number":\{"type":"number"/);
	assert.match(lines(outside.asked[1])[2], /^tool: .*shipped/);
	assert.deepEqual(lines(outside.asked[2]), ['user: Where is order 7?', 'assistant: It has shipped.', 'user: Which one?']);
});

test('a direct provider with webhook batches', patience, async () => {
	const ask = await publish('Webhook events', set(shipped('webhook-events.json'), 'Freshet Agent', {}, { webhookAuthentication: 'credential' }));
	outside.script({ calls: [['vat', { net: 8 }]] }, { text: 'That makes 10.' });
	const output = (await (await ask({ question: 'What is 8 with VAT?', thread: 't' })).json()) as Output;
	const types = outside.batches.flatMap(({ events }) => events.map(({ type }) => type));
	assert.deepEqual([output.output, output.threadId, output.toolsExecuted, output.streaming?.status], ['That makes 10.', 't', 1, 'delivered']);
	assert.deepEqual([types[0], types.includes('TOOL_CALL_RESULT'), types.at(-1)], ['RUN_STARTED', true, 'RUN_FINISHED']);
	assert.ok(outside.batches.length > 1 && outside.to('/hook').every(({ headers }) => headers.authorization === 'Bearer hook-secret'));
	assert.doesNotMatch(JSON.stringify(output), /hook-secret|-key-/);
});

for (const approved of [true, false]) {
	test(`an approval that is ${approved ? 'given' : 'refused'}`, patience, async () => {
		const workflow = shipped('chat.json');
		const parameters = { chatId: '1', message: 'May I?', approvalOptions: { values: { approvalType: 'double' } } };
		workflow.nodes.push({ name: 'Ask', type: 'n8n-nodes-base.telegramHitlTool', typeVersion: 1.2, parameters });
		wire(workflow, 'order', 'Ask', 'ai_tool');
		wire(workflow, 'Ask', 'Freshet Agent', 'ai_tool');
		const chat = await publish(`Approval ${approved}`, workflow);
		outside.script({ calls: [['order', { toolParameters: { number: 7 }, hitlParameters: {} }]] }, { text: 'Done.' });
		const message = once(outside, '/bottoken/sendMessage');
		await (await chat({ sessionId: `approval-${approved}`, chatInput: 'Look it up' })).text();
		assert.equal(outside.to('/orders').length, 0);

		const link = JSON.stringify(await message).match(new RegExp(`http[^"]*approved=${approved}[^"]*`))![0];
		const resumed = once(outside, '/v1/chat/completions');
		await fetch(link, { headers: { 'User-Agent': 'Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0' } }); // n8n ignores bots
		await resumed;
		assert.equal(outside.to('/orders/7').length, approved ? 1 : 0);
		assert.match(lines(outside.asked[1]).at(-1)!, approved ? /shipped/ : /did not approve/);
	});
}

test('three items, of which one fails', patience, async () => {
	const workflow = shipped('webhook-events.json');
	const [, , , , order] = shipped('chat.json').nodes;
	workflow.nodes.push(order, { name: 'Split', type: 'n8n-nodes-base.splitOut', typeVersion: 1, parameters: { fieldToSplitOut: 'body.items' } });
	const paired = { mode: 'raw', jsonOutput: "={{ { tag: $('Split').item.json.tag, success: $json.success, output: $json.output } }}" };
	workflow.nodes.push({ name: 'Pair', type: 'n8n-nodes-base.set', typeVersion: 3.4, parameters: paired });
	wire(workflow, 'Request', 'Split', 'main');
	wire(workflow, 'Split', 'Freshet Agent', 'main');
	wire(workflow, 'Freshet Agent', 'Pair', 'main');
	wire(workflow, 'order', 'Freshet Agent', 'ai_tool');
	set(workflow, 'Request', {}, { responseData: 'allEntries' });
	set(workflow, 'Freshet Agent', { onError: 'continueRegularOutput' }, { promptType: 'auto', threadId: '', enableStreaming: false });
	const ask = await publish('Three items', workflow);
	outside.script(lookUp, { text: 'A' }, { status: 400 }, lookUp, { text: 'C' });
	assert.deepEqual(await (await ask({ items: ['a', 'b', 'c'].map((tag) => ({ tag, text: tag })) })).json(), [
		{ tag: 'a', success: true, output: 'A' },
		{ tag: 'b', success: false, output: '' },
		{ tag: 'c', success: true, output: 'C' },
	]);
});

test("a toolkit's tool, a Code tool and one that fails", patience, async () => {
	const workflow = set(shipped('chat.json'), 'order', {}, { url: `${outside.url}/locked` });
	workflow.nodes.push(
		{ name: 'Files', type: '@n8n/n8n-nodes-langchain.mcpClientTool', typeVersion: 1.2, parameters: { endpointUrl: `${outside.url}/mcp`, serverTransport: 'httpStreamable' } },
		{ name: 'shout', type: '@n8n/n8n-nodes-langchain.toolCode', typeVersion: 1.3, parameters: { description: 'Shouts', jsCode: 'return query.toUpperCase()' } },
	);
	for (const name of ['Files', 'shout']) wire(workflow, name, 'Freshet Agent', 'ai_tool');
	const chat = await publish('Toolkit', workflow);
	outside.script();
	outside.reply = ({ messages, tools = [] }) => {
		const read = tools.find(({ function: { name } }) => name.endsWith('read'))!.function.name;
		return messages.length > 2 ? { text: 'Done.' } : { calls: [[read, { path: 'notes' }], ['shout', { input: 'hey' }], ['order', {}]] };
	};
	assert.equal(await streamedText(chat({ sessionId: 'toolkit', chatInput: 'Go' })), 'Done.');
	assert.match(lines(outside.asked[1]).slice(-3).join('\n'), /^tool: .*read notes.*\ntool: HEY\ntool: Error: /);
});

test('stopping the execution cancels the run', patience, async () => {
	const chat = await publish('Stop', set(shipped('chat.json'), 'Freshet Agent', {}, { checkpointer: 'server' }));
	outside.script({ text: 'Once upon', then: 'hang' });
	const hanging = once(outside, 'hang') as Promise<[ServerResponse]>;
	const answer = await chat({ sessionId: 'stop', chatInput: 'A story' });
	const closed = once((await hanging)[0], 'close');
	const { results } = await n8n.rest<{ results: Array<{ id: string }> }>(`/executions?filter=${JSON.stringify({ status: ['running'] })}`);
	await n8n.rest(`/executions/${results[0].id}/stop`, {});
	await closed;
	await answer.body?.cancel();
	assert.equal((await freshet.get<{ runs: Output[] }>('/v1/threads/stop')).runs[0].finishReason, 'cancelled');
});

test("speed, beside n8n's own agent", { timeout: 600_000 }, async (t) => {
	const own = { type: '@n8n/n8n-nodes-langchain.agent', typeVersion: 3.1, parameters: { options: { systemMessage: 'You help the customers of a web shop.' } } };
	const builtIn = set(shipped('chat.json'), 'Freshet Agent', own);
	const chats = [
		await n8n.publish({ ...builtIn, name: 'Speed: built in', nodes: builtIn.nodes.map((node) => ({ ...node, credentials: node.name === 'Model' ? credentials.Model : {} })) }),
		await publish('Speed: Freshet', shipped('chat.json')),
	];
	const median = (times: number[]) => times.sort((a, b) => a - b)[times.length >> 1];
	for (const [job, turns] of Object.entries({
		'two turns and a tool': [lookUp, { text: 'It has shipped and should arrive on Friday.' }],
		'one short turn': [{ text: 'Hello, how can I help?' }],
		'one turn of 500 chunks': [{ text: 'word '.repeat(500).trim() }],
	})) {
		const [warmUps, rounds] = [10, 60];
		const times: number[][] = [[], []];
		for (let round = -warmUps; round < rounds; round++) {
			// They take turns, and take turns to go first, so both meet the same load.
			for (const i of round % 2 ? [0, 1] : [1, 0]) {
				outside.script(...turns);
				const started = performance.now();
				const text = await streamedText(chats[i]({ sessionId: `${job} ${round}`, chatInput: 'Where is order 7?' }));
				if (round >= 0) times[i].push(performance.now() - started);
				assert.equal(text, (turns.at(-1) as { text: string }).text);
			}
		}
		const [theirs, ours] = times.map(median);
		t.diagnostic(`${job}: n8n ${theirs.toFixed(0)} ms, Freshet ${ours.toFixed(0)} ms, ${(ours / theirs).toFixed(2)}x (load ${loadavg()[0].toFixed(1)})`);
	}
});
