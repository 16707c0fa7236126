// Starts real n8n on loopback with the packed node installed, and drives it as its editor does.
import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { mkdirSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

import type { IConnections, INode, INodeParameters } from 'n8n-workflow';

import { freePort, stop, untilUp } from '../test/services';

export type Node = Pick<INode, 'name' | 'type' | 'typeVersion' | 'parameters'> & Partial<INode>;

export interface Workflow {
	name: string;
	nodes: Node[];
	connections: IConnections;
}

export const owner = { email: 'owner@example.com', firstName: 'Test', lastName: 'Owner', password: 'Test-only-1' };

const switchedOff = ['DIAGNOSTICS', 'VERSION_NOTIFICATIONS', 'VERSION_NOTIFICATIONS_WHATS_NEW', 'TEMPLATES', 'DYNAMIC_BANNERS', 'PERSONALIZATION', 'VERIFIED_PACKAGES', 'LICENSE_AUTO_RENEW'];

function installNode(folder: string): void {
	const npm = (cwd: string, ...args: string[]) => execFileSync('npm', [...args, '--silent'], { cwd, encoding: 'utf8' }).trim();
	const nodes = join(folder, '.n8n/nodes');
	const source = join(__dirname, '..');
	mkdirSync(nodes, { recursive: true });
	npm(source, 'run', 'build');
	// Like n8n's own installer, this leaves the peers for n8n to supply.
	npm(nodes, 'install', '--prefix', '.', '--offline', '--legacy-peer-deps', join(folder, npm(source, 'pack', '--pack-destination', folder)));
}

export class N8n {
	private cookie = '';

	private constructor(
		readonly url: string,
		private readonly child: ChildProcess,
	) {}

	static async start(folder: string): Promise<N8n> {
		installNode(folder);
		const port = await freePort();
		const log = openSync(join(folder, 'n8n.log'), 'w');
		const env = {
			PATH: process.env.PATH,
			N8N_USER_FOLDER: folder,
			N8N_LISTEN_ADDRESS: '127.0.0.1',
			N8N_HOST: '127.0.0.1',
			N8N_PORT: String(port),
			N8N_RUNNERS_BROKER_PORT: String(await freePort()),
			N8N_SECURE_COOKIE: 'false',
			N8N_UNVERIFIED_PACKAGES_ENABLED: 'true',
			N8N_DISABLED_MODULES: 'mcp-registry,instance-ai,workflow-builder,quick-connect',
			...Object.fromEntries(switchedOff.map((name) => [`N8N_${name}_ENABLED`, 'false'])),
		};
		const n8n = new N8n(`http://127.0.0.1:${port}`, spawn('n8n', ['start'], { cwd: folder, env, stdio: ['ignore', log, log] }));
		await untilUp(`${n8n.url}/healthz/readiness`, n8n.child);
		await n8n.rest('/owner/setup', owner);
		return n8n;
	}

	stop(): Promise<void> {
		return stop(this.child);
	}

	async rest<T>(path: string, body?: object): Promise<T> {
		const headers = { Cookie: this.cookie, 'Content-Type': 'application/json' };
		const response = await fetch(`${this.url}/rest${path}`, { method: body ? 'POST' : 'GET', headers, body: JSON.stringify(body) });
		if (!response.ok) throw new Error(`${path}: ${response.status} ${await response.text()}`);
		this.cookie = response.headers.get('Set-Cookie')?.split(';')[0] ?? this.cookie;
		return ((await response.json()) as { data: T }).data;
	}

	/** Returns the credential as a node refers to it. */
	async credential(type: string, data: object) {
		const { id, name } = await this.rest<{ id: string; name: string }>('/credentials', { name: type, type, data });
		return { [type]: { id, name } };
	}

	/** Returns a function that posts to the workflow's trigger, which is its first node. */
	async publish(workflow: Workflow) {
		const nodes = workflow.nodes.map((node, i) => ({ position: [i * 256, 0], ...node, id: randomUUID(), webhookId: randomUUID() }));
		const [trigger] = nodes;
		const isChat = trigger.type.endsWith('chatTrigger');
		trigger.parameters = { ...trigger.parameters, ...((isChat ? { public: true } : { path: trigger.webhookId }) as INodeParameters) };
		const { id, versionId } = await this.rest<{ id: string; versionId: string }>('/workflows', { ...workflow, nodes, settings: { executionOrder: 'v1' } });
		await this.rest(`/workflows/${id}/activate`, { versionId });
		const url = `${this.url}/webhook/${trigger.webhookId}${isChat ? '/chat' : ''}`;
		// n8n registers webhooks in the background. A GET starts no execution.
		while ((await (await fetch(url)).text()).includes('is not registered.')) await sleep(100);
		return (body: object) => fetch(url, { method: 'POST', headers: { 'Content-Type': 'application/json' }, body: JSON.stringify(body) });
	}
}

/** Returns the text in a streamed answer. */
export async function streamedText(answer: Promise<Response>): Promise<string> {
	const chunks = (await (await answer).text()).trim().split('\n').map((line) => JSON.parse(line) as { type: string; content?: string });
	return chunks.map(({ type, content }) => (type === 'item' ? content : '')).join('');
}
