// What the editor asks of the node: lists and tests.
import type { ICredentialsDecrypted, ILoadOptionsFunctions, INodeCredentialTestResult, INodeListSearchResult, INodePropertyOptions } from 'n8n-workflow';

import { agentName } from './config';
import { Parameters } from './parameters';
import { Server } from './server';
import { databaseSchemes, type Kodo, schemeOf } from './store';
import { problemWith, type WebhookCredential, webhookOf } from './webhook';

const matching = (names: string[], filter = '') =>
	names.filter((name) => name.toLowerCase().includes(filter.toLowerCase())).map((name) => ({ name, value: name }));

export async function searchAgents(this: ILoadOptionsFunctions, filter?: string, cursor = ''): Promise<INodeListSearchResult> {
	const server = await Server.of(this);
	const page = await server.json<{ agents: Array<{ name: string }>; nextCursor?: string }>(`/v1/agents?limit=1000&cursor=${encodeURIComponent(cursor)}`);
	return { results: matching(page.agents.map((agent) => agent.name), filter), paginationToken: page.nextCursor };
}

export async function searchModels(this: ILoadOptionsFunctions, filter?: string): Promise<INodeListSearchResult> {
	const server = await Server.of(this);
	const { models } = await server.json<{ models: string[] }>(`/v1/providers/${encodeURIComponent(Parameters.ofEditor(this).provider)}/models`);
	return { results: matching(models, filter) };
}

export async function testWebhook(this: ILoadOptionsFunctions): Promise<INodePropertyOptions[]> {
	const server = await Server.of(this);
	const agent = { model: 'relay/unused', webhook: await webhookOf(Parameters.ofEditor(this)) };
	const { ok, message } = await server.json<{ ok: boolean; message: string }>('/v1/webhooks/test', { config: { agents: { [agentName]: agent } } });
	// The value is the field's default, so the editor shows this entry unasked.
	return [{ name: `${ok ? 'Connected' : 'Failed'}: ${message}`, value: 'Testing…', description: message }];
}

// A credential's test cannot use the Freshet credential, and only the server can
// reach what these three describe. So they check the form.
const checkOf =
	<T>(findProblem: (data: T) => string | undefined) =>
	(credential: ICredentialsDecrypted): Promise<INodeCredentialTestResult> => {
		const problem = findProblem(credential.data as T);
		return Promise.resolve(problem ? { status: 'Error', message: problem } : { status: 'OK', message: 'The settings are complete' });
	};

export const checkWebhook = checkOf<WebhookCredential>(problemWith);

export const checkDatabase = checkOf<{ secretUrl?: string }>(({ secretUrl = '' }) =>
	Object.values(databaseSchemes).flat().includes(schemeOf(secretUrl)) ? undefined : 'The connection string must start with redis:// or postgresql://',
);

export const checkKodo = checkOf<Kodo>(({ bucket, accessKey, secretKey }) =>
	bucket && accessKey && secretKey ? undefined : 'Bucket, Access Key and Secret Key are all needed',
);
