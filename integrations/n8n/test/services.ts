// What the quick tests and the script for real n8n share: a Freshet server, and stand-ins for what it calls.
import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http';
import { type AddressInfo, createServer as createSocketServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

export const keys = { admin: 'admin-key-0123456789abcdef0123456789', user: 'user-key-0123456789abcdef01234567890', model: 'model-key-0123456789' };

export async function freePort(): Promise<number> {
	const server = createSocketServer().listen(0, '127.0.0.1');
	await once(server, 'listening');
	const { port } = server.address() as AddressInfo;
	await once(server.close(), 'close');
	return port;
}

/** Polls a process that gives no other sign of being ready. */
export async function untilUp(url: string, child: ChildProcess): Promise<void> {
	while (!(await fetch(url).catch(() => undefined))?.ok) {
		if (child.exitCode !== null) throw new Error(`${child.spawnfile} exited with ${child.exitCode}`);
		await sleep(50);
	}
}

export async function stop(child: ChildProcess, signal: NodeJS.Signals = 'SIGTERM'): Promise<void> {
	if (child.kill(signal)) await once(child, 'exit');
}

export const scratchFolder = () => mkdtempSync(join(tmpdir(), 'freshet-n8n-'));

/** Builds the binary, and serves an agent named "support" whose model is the outside world's. */
export async function startFreshet(folder: string, outside: Outside) {
	const binary = process.env.FRESHET_BINARY ?? join(folder, 'freshet');
	if (!process.env.FRESHET_BINARY) execFileSync('go', ['build', '-o', binary, './cmd/freshet'], { cwd: join(__dirname, '../../..'), stdio: 'inherit' });
	const config = {
		stores: { cache: 'memory' },
		providers: { qiniu: { baseURL: `${outside.url}/v1`, apiKey: 'the-servers-own-key' } },
		tools: { refund: { description: 'Refunds', function: 'return "refunded"', approval: true } },
		agents: { support: { model: 'qiniu/mock', tools: ['refund'], maxSteps: 2 } },
		server: { heartbeatTimeout: '1s', apiKeys: [{ name: 'n8n', key: keys.admin, admin: true }, { name: 'shop', key: keys.user }] },
	};
	writeFileSync(join(folder, 'freshet.yaml'), JSON.stringify(config));
	const address = `127.0.0.1:${await freePort()}`;
	const url = `http://${address}`;
	const launch = async () => {
		const started = spawn(binary, ['serve', '--addr', address], { cwd: folder, env: {}, stdio: 'ignore' });
		await untilUp(`${url}/readyz`, started);
		return started;
	};
	let child = await launch();
	return {
		url,
		stop: () => stop(child),
		async crashAndRestart() {
			await stop(child, 'SIGKILL');
			child = await launch();
		},
		async get<T>(path: string) {
			return (await (await fetch(url + path, { headers: { Authorization: `Bearer ${keys.admin}` } })).json()) as T;
		},
	};
}

export interface Turn {
	text?: string;
	calls?: Array<[name: string, args: object]>;
	/** After the text, the connection is cut or left hanging. */
	then?: 'cut' | 'hang';
	status?: number;
}

export interface ChatRequest {
	messages: Array<{ role: string; content: string }>;
	tools?: Array<{ function: { name: string; parameters: object } }>;
	temperature?: number;
}

export interface Batch {
	threadId: string;
	runId: string;
	events: Array<{ type: string; delta?: string; content?: string; code?: string }>;
}

interface Request {
	path: string;
	headers: IncomingHttpHeaders;
	body: unknown;
}

/** One server for a Chat Completions model, a webhook receiver, a shop, MCP and Telegram. It emits "hang" and each path. */
export class Outside extends EventEmitter {
	url = '';
	requests: Request[] = [];
	reply: (request: ChatRequest) => Turn = () => ({ status: 400 });
	private calls = 0;
	private readonly server = createServer((request, response) => {
		void text(request).then((body) => this.answer({ path: request.url ?? '', headers: request.headers, body: JSON.parse(body || 'null') }, response));
	});

	async start(): Promise<this> {
		await once(this.server.listen(0, '127.0.0.1'), 'listening');
		this.url = `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
		return this;
	}

	stop(): void {
		this.server.close().closeAllConnections();
	}

	/** Forgets the requests so far, and has the model take these turns. */
	script(...turns: Turn[]): void {
		this.requests = [];
		this.reply = () => turns.shift() ?? { status: 400 };
	}

	to(prefix: string): Request[] {
		return this.requests.filter(({ path }) => path.startsWith(prefix));
	}

	get asked(): ChatRequest[] {
		return this.to('/v1/chat').map(({ body }) => body as ChatRequest);
	}

	get batches(): Batch[] {
		return this.to('/hook').map(({ body }) => body as Batch);
	}

	private answer(request: Request, response: ServerResponse): void {
		this.requests.push(request);
		const json = (status: number, body: object) => response.writeHead(status, { 'Content-Type': 'application/json' }).end(JSON.stringify(body));
		const turn = request.path.startsWith('/v1/chat') ? this.reply(request.body as ChatRequest) : undefined;
		if (turn && !turn.status) this.stream(turn, response);
		else if (request.path.startsWith('/v1')) json(turn?.status ?? 401, { error: { message: `refused ${JSON.stringify(request.headers)}` } });
		else if (request.path === '/mcp') json(...answerMcp(request.body as McpRequest | null));
		else if (request.path === '/locked') json(401, {});
		else json(200, { ok: true, result: { status: 'shipped' } });
		this.emit(request.path, request);
	}

	private stream({ text = '', calls = [], then }: Turn, response: ServerResponse): void {
		const send = (delta: object, finish_reason: string | null = null, usage?: object) =>
			response.write(`data: ${JSON.stringify({ id: 'turn', model: 'mock', choices: [{ index: 0, delta: { role: 'assistant', ...delta }, finish_reason }], usage })}\n\n`);
		response.writeHead(200, { 'Content-Type': 'text/event-stream' });
		for (const content of text.match(/\s*\S+/g) ?? []) send({ content });
		if (then === 'cut') return void response.end();
		if (then === 'hang') return void this.emit('hang', response);
		calls.forEach(([name, args], index) => {
			send({ tool_calls: [{ index, id: `call_0000${++this.calls}`, type: 'function', function: { name, arguments: JSON.stringify(args) } }] });
		});
		send({}, calls.length ? 'tool_calls' : 'stop', { prompt_tokens: 100, completion_tokens: 10, total_tokens: 110 });
		response.end('data: [DONE]\n\n');
	}
}

interface McpRequest {
	id?: number;
	method: string;
	params?: { protocolVersion?: string; arguments?: { path: string } };
}

function answerMcp(request: McpRequest | null): [status: number, body: object] {
	if (request?.id === undefined) return [request ? 202 : 405, {}];
	const { id, method, params } = request;
	const results: Record<string, object> = {
		initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: 'files', version: '1' } },
		'tools/list': { tools: [{ name: 'read', description: 'Reads a file', inputSchema: { type: 'object', properties: { path: { type: 'string' } } } }] },
		'tools/call': { content: [{ type: 'text', text: `read ${params?.arguments?.path}` }] },
	};
	return [200, { jsonrpc: '2.0', id, result: results[method] ?? {} }];
}

/** What a model was told, a line for each message. */
export const lines = (request: Pick<ChatRequest, 'messages'>) => request.messages.filter(({ role }) => role !== 'system').map(({ role, content }) => `${role}: ${content ?? ''}`);
