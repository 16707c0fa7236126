import assert from 'node:assert/strict';
import { test } from 'node:test';

import { Parameters } from '../nodes/FreshetAgent/parameters';
import { storeOf } from '../nodes/FreshetAgent/store';
import { agent, type Credentials } from './host';
import type { World } from './node.test';

export function editorTests(world: World) {
	const { listSearch, loadOptions, credentialTest } = agent.methods;

	test("lists the server's agents, and a provider's models", async () => {
		assert.deepEqual((await listSearch.searchAgents.call(world.node().ctx)).results, [{ name: 'support', value: 'support' }]);
		const { results } = await listSearch.searchModels.call(world.node({ parameters: { provider: 'anthropic' } }).ctx, 'Haiku');
		assert.ok(results.length > 0 && results.every(({ name }) => name.startsWith('claude-haiku')));
	});

	test('tests the webhook', async () => {
		const outcome = async (path: string) => {
			const { ctx } = world.node({ parameters: { enableStreaming: true, webhookUrl: world.outside.url + path } });
			return (await loadOptions.testWebhook.call(ctx))[0].name;
		};
		assert.match(await outcome('/hook'), /^Connected/);
		assert.match(await outcome('/locked'), /^Failed.*401/);
	});

	test('checks the form of a credential', async () => {
		const status = async (data: Record<string, string>) => (await credentialTest.checkWebhook({ id: '', name: '', type: '', data })).status;
		assert.equal(await status({ method: 'headers', secretHeaders: '{"X-Key": "k"}' }), 'OK');
		assert.equal(await status({ method: 'headers', secretHeaders: 'X-Key: k' }), 'Error');
	});

	test("a checkpointer's label holds no secret", async () => {
		const store = (checkpointer: string, credentials: Credentials) => storeOf(Parameters.ofEditor(world.node({ parameters: { checkpointer }, credentials }).ctx));
		const secretUrl = 'postgresql://app:hunter2@db:5432/chats?password=hunter2';
		assert.deepEqual(await store('postgres', { freshetDatabaseApi: { secretUrl } }), { url: secretUrl, label: 'postgres:postgresql://db:5432/chats' });
		const freshetKodoApi = { bucket: 'chats', accessKey: 'AK', secretKey: 'hunter/2', prefix: 'n8n threads/', region: 'z0' };
		assert.deepEqual(await store('kodo', { freshetKodoApi }), { url: 'kodo://AK:hunter%2F2@chats/n8n%20threads/?region=z0', label: 'kodo:chats/n8n threads/' });
	});
}
