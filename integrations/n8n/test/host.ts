// A small stand-in for n8n's engine. scripts/real-n8n.ts runs the node in the real one.
import type { EngineRequest, EngineResponse, IDataObject, IExecuteFunctions, IHttpRequestOptions, ILoadOptionsFunctions, INode, INodeParameters } from 'n8n-workflow';
import { NodeHelpers } from 'n8n-workflow';

import type { Result } from '../nodes/FreshetAgent/api';
import { FreshetAgent } from '../nodes/FreshetAgent/FreshetAgent.node.js';

export type Output = Result & Record<string, unknown>;
export type Credentials = Record<string, Record<string, string>>;

export interface Setup {
	parameters?: INodeParameters;
	items?: IDataObject[];
	credentials?: Credentials;
	model?: object;
	memory?: object;
	tools?: object[];
	/** What each tool node does, by its name. */
	nodes?: Record<string, (input: IDataObject) => IDataObject | Promise<IDataObject>>;
	/** How long the engine says that each node took. */
	nodeMs?: number;
	onError?: INode['onError'];
	signal?: AbortSignal;
	onChunk?: () => void;
}

export const agent = new FreshetAgent();

export class Host {
	readonly chunks: Array<{ type: string; content?: string }> = [];
	/** All that n8n would store while it runs tools. */
	readonly stored: string[] = [];
	/** The bodies of the node's requests. */
	readonly sent: unknown[] = [];
	readonly ctx: IExecuteFunctions & ILoadOptionsFunctions;

	constructor(private readonly setup: Setup) {
		const { credentials = {}, items = [{ chatInput: 'Hello' }], onError } = setup;
		const version = { typeVersion: 1 };
		const parameters = NodeHelpers.getNodeParameters(agent.description.properties, setup.parameters ?? {}, true, false, version, agent.description);
		const node = { ...version, name: 'Agent', type: 'freshetAgent', parameters, credentials, onError };
		const subNodes: Record<string, unknown> = { ai_languageModel: setup.model, ai_memory: setup.memory, ai_tool: setup.tools };
		const ctx = {
			getNode: () => node,
			getInputData: () => items.map((json) => ({ json })),
			getNodeParameter: (path: string) => path.split('.').reduce<unknown>((value, key) => (value as IDataObject | undefined)?.[key], parameters),
			getCredentials: (type: string) => Promise.resolve(credentials[type]),
			getParentNodes: () => (setup.model ? [{ name: 'Model' }] : []),
			getInputConnectionData: (type: string) => Promise.resolve(subNodes[type]),
			getChatTrigger: () => null,
			getExecutionCancelSignal: () => setup.signal,
			continueOnFail: () => onError !== undefined,
			isStreaming: () => true,
			sendChunk: (type: string, _item: number, content?: string) => {
				this.chunks.push({ type, content });
				setup.onChunk?.();
			},
			helpers: {
				httpRequest: async ({ url, method, headers, body, abortSignal }: IHttpRequestOptions) => {
					this.sent.push(body);
					const response = await fetch(url, { method, headers, body, signal: abortSignal } as RequestInit);
					return { statusCode: response.status, headers: Object.fromEntries(response.headers), body: response.body ?? [] };
				},
			},
		};
		this.ctx = ctx as unknown as typeof this.ctx;
	}

	/** The text that n8n's chat has been sent. */
	get chat(): string {
		return this.chunks.map(({ content }) => content).join('');
	}

	async items() {
		let response: EngineResponse = { actionResponses: [], metadata: {} };
		for (;;) {
			const returned = await agent.execute.call(this.ctx, response);
			if (Array.isArray(returned)) return returned[0];
			const stored = JSON.stringify(returned);
			this.stored.push(stored);
			const { actions, metadata } = JSON.parse(stored) as EngineRequest;
			response = { actionResponses: [], metadata };
			for (const action of actions) {
				const json = await this.setup.nodes![action.nodeName](action.input);
				const data = { startTime: 0, executionIndex: 0, source: [], executionTime: this.setup.nodeMs ?? 1, data: { ai_tool: [[{ json }]] } };
				response.actionResponses.push({ action, data });
			}
		}
	}

	async output(): Promise<Output> {
		return (await this.items())[0].json as unknown as Output;
	}
}

export const tool = (name: string, sourceNodeName: string, gatedToolNodeName?: string) => ({
	name,
	description: `Does ${name}`,
	schema: { type: 'object' },
	metadata: { sourceNodeName, gatedToolNodeName },
});

type Piece = string | Error | Record<string, unknown>;

/** A chat model as LangChain shows it. Each turn is a list of pieces: text, "hang", an error, or more fields for the chunk. */
export class FakeModel {
	model = 'fake';
	apiKey = 'key-that-stays-in-n8n';
	readonly asked: Array<{ messages: Array<{ role: string; content: string } & IDataObject> }> = [];
	bound: object[] = [];
	signal?: AbortSignal;
	private readonly turns: Piece[][];

	constructor(...turns: Piece[][]) {
		this.turns = turns;
	}

	bindTools(tools: object[]) {
		this.bound = tools;
		return this;
	}

	async *stream(messages: FakeModel['asked'][0]['messages'], { signal }: { signal: AbortSignal }) {
		this.asked.push({ messages });
		this.signal = signal;
		for (const piece of this.turns.shift() ?? []) {
			if (piece instanceof Error) throw piece;
			if (piece === 'hang') await new Promise((_, reject) => signal.addEventListener('abort', reject));
			const fields = typeof piece === 'string' ? { text: piece } : piece;
			// A turn's last chunk stands for the whole of it.
			yield { text: '', content: '', additional_kwargs: {}, response_metadata: {}, ...fields, concat: joined };
		}
	}
}

const joined = (next: object) => next;

export class FakeMemory {
	readonly said: Array<[type: string, text: string]> = [];

	loadMemoryVariables() {
		return Promise.resolve({ chat_history: this.said.map(([type, text]) => ({ text, getType: () => type })) });
	}

	saveContext({ input }: { input: string }, { output }: { output: string }) {
		this.said.push(['human', input], ['ai', output]);
		return Promise.resolve();
	}
}
