import assert from 'node:assert/strict';
import { test } from 'node:test';

import type { NodeOperationError } from 'n8n-workflow';

import { type Setup, tool } from './host';
import type { World } from './node.test';
import { freePort, keys } from './services';

export function errorTests(world: World) {
	const { outside } = world;
	const failsWith = (setup: Setup, message: RegExp) =>
		assert.rejects(world.node(setup).output(), (error: NodeOperationError) => {
			assert.match(error.message, message);
			assert.doesNotMatch(`${error.message} ${JSON.stringify(error)}`, new RegExp([...Object.values(keys), 'hunter2'].join('|')));
			return true;
		});

	const cases: Array<[RegExp, Setup]> = [
		[/No model is connected/, { parameters: { provider: 'connected' } }],
		[/cannot call tools/, { model: { stream() {} } }],
		[/No model is chosen/, { parameters: { model: { __rl: true, mode: 'list', value: '' } } }],
		[/empty: the input item has no text/, { items: [{ chatInput: ' ' }] }],
		[/empty: the 'text' parameter/, { parameters: { promptType: 'define', text: '' } }],
		[/Max Iterations must be a whole number from 1 to 50, but is 51/, { parameters: { options: { maxIterations: 51 } } }],
		[/Max Iterations .* but is 0/, { parameters: { options: { maxIterations: 0 } } }],
		[/Timeout must be a number from 5/, { parameters: { options: { timeout: 4 } } }],
		[/Temperature must be a number from 0 to 2, but is warm/, { parameters: { options: { temperature: 'warm' } } }],
		[/no Webhook URL/, { parameters: { enableStreaming: true } }],
		[/webhook.url/, { parameters: { enableStreaming: true, webhookUrl: 'ops.example' } }],
		[/Tool Definitions must be a list/, { parameters: { toolDefinitions: '[{' } }],
		[/The tool "a" has no URL/, { parameters: { tools: { tool: [{ name: 'a' }] } } }],
		[/no agent named "nobody"/, { parameters: { provider: 'server', agent: { __rl: true, mode: 'name', value: 'nobody' } } }],
		[/starts with redis:/, { parameters: { checkpointer: 'redis' }, credentials: { freshetDatabaseApi: { secretUrl: 'postgres://a:hunter2@db' } } }],
	];
	for (const [message, setup] of cases) test(message.source, () => failsWith(setup, message));

	test('a server that is away, or is something else', async () => {
		const at = (url: string) => ({ credentials: { freshetApi: { url, apiKey: keys.admin } } });
		await failsWith(at(`http://127.0.0.1:${await freePort()}`), /Cannot reach the Freshet server at http:\/\/127/);
		await failsWith(at(`${outside.url}/shop`), /did not answer like a Freshet server/);
	});

	test('a key that is wrong, or not an admin', async () => {
		const withKey = (apiKey: string) => ({ credentials: { freshetApi: { url: world.freshet.url, apiKey } } });
		await failsWith(withKey('hunter2'), /rejected the API key/);
		await failsWith(withKey(keys.user), /for admins/);
	});

	for (const [provider, type, path] of [
		['openai', 'freshetOpenAiApi', '/v1/responses'],
		['anthropic', 'freshetAnthropicApi', '/v1/messages'],
		['google', 'freshetGoogleApi', '/v1/models/mock:streamGenerateContent'],
	]) {
		test(`${provider} gets its own key, which its error does not repeat`, async () => {
			outside.script();
			await failsWith({ parameters: { provider }, credentials: { [type]: { url: `${outside.url}/v1`, apiKey: keys.model } } }, /HTTP 401/);
			assert.ok(JSON.stringify(outside.to(path)[0].headers).includes(keys.model));
		});
	}

	const threeItems: Setup = { items: ['a', 'b', 'c'].map((chatInput) => ({ chatInput })), tools: [tool('order', 'Order')], nodes: { Order: () => ({}) } };
	const failSecond = () => outside.script({ text: 'A' }, { status: 400 }, { calls: [['order', {}]] }, { text: 'C' });

	test('a failing item stops the node, and is named', async () => {
		failSecond();
		await assert.rejects(world.node(threeItems).items(), (error: NodeOperationError) => error.context.itemIndex === 1);
	});

	for (const onError of ['continueRegularOutput', 'continueErrorOutput'] as const) {
		test(`with ${onError}, each item has its output`, async () => {
			failSecond();
			const items = await world.node({ ...threeItems, onError }).items();
			assert.deepEqual(
				items.map(({ json, pairedItem, error }) => [json.success, json.output, pairedItem, Boolean(error)]),
				[[true, 'A', { item: 0 }, false], [false, '', { item: 1 }, onError === 'continueErrorOutput'], [true, 'C', { item: 2 }, false]],
			);
		});
	}
}
