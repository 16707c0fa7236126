import type { IExecuteFunctions, IHttpRequestOptions, ILoadOptionsFunctions, IN8nHttpFullResponse } from 'n8n-workflow';
import { jsonParse, NodeOperationError } from 'n8n-workflow';

import type { RunEvent } from './api';

type Body = AsyncIterable<Uint8Array>;

/** The server has answered, but not with success. */
export class Refusal extends NodeOperationError {
	status = 0;
}

/** A client of the Freshet server that the node's credential names. */
export class Server {
	private constructor(
		private readonly ctx: IExecuteFunctions | ILoadOptionsFunctions,
		private readonly url: string,
		private readonly key: string,
	) {}

	static async of(ctx: IExecuteFunctions | ILoadOptionsFunctions): Promise<Server> {
		const { url, apiKey = '' } = await ctx.getCredentials<{ url: string; apiKey?: string }>('freshetApi');
		if (!/^https?:\/\//i.test(url.trim()) || !URL.canParse(url)) {
			throw new NodeOperationError(ctx.getNode(), "The Freshet credential's Server URL must start with http:// or https://");
		}
		return new Server(ctx, url.trim().replace(/\/+$/, ''), apiKey.trim());
	}

	/** Posts a body, or gets the path if there is none. */
	async json<T>(path: string, body?: object, signal?: AbortSignal): Promise<T> {
		const response = await this.send(path, 'application/json', body, signal);
		return jsonParse<T>((await readText(response.body as Body)) || 'null', { errorMessage: this.notFreshet() });
	}

	/** Like json, for an event stream. The location is the path of the run's result. */
	async events(path: string, body: object | undefined, signal: AbortSignal) {
		const response = await this.send(path, 'text/event-stream', body, signal);
		const headers = response.headers as Record<string, string | undefined>;
		if (!headers['content-type']?.startsWith('text/event-stream')) {
			throw new NodeOperationError(this.ctx.getNode(), this.notFreshet());
		}
		return { location: headers.location ?? '', events: readEvents(response.body as Body) };
	}

	private async send(path: string, accept: string, body?: object, abortSignal?: AbortSignal) {
		const options: IHttpRequestOptions = {
			method: body ? 'POST' : 'GET',
			url: this.url + path,
			headers: { Accept: accept, 'Content-Type': 'application/json', ...(this.key && { Authorization: `Bearer ${this.key}` }) },
			// As bytes, because n8n drops a body that is an empty object.
			body: body && Buffer.from(JSON.stringify(body)),
			encoding: 'stream',
			returnFullResponse: true,
			ignoreHttpStatusErrors: true,
			disableFollowRedirect: true, // the body holds keys
			abortSignal,
		};
		// httpRequestWithAuthentication would swap the signal for the execution's, so a stopped one could not cancel its run.
		const response = (await this.ctx.helpers.httpRequest(options).catch((cause: Error) => this.unreachable(cause))) as IN8nHttpFullResponse;
		if (response.statusCode >= 300) {
			throw this.refusal(response.statusCode, await readText(response.body as Body));
		}
		return response;
	}

	// Only the words of the cause are kept: the rest holds the request, keys and all.
	private unreachable(cause: Error): never {
		throw new NodeOperationError(this.ctx.getNode(), `Cannot reach the Freshet server at ${this.origin()}`, {
			description: `${cause.message}. Check that "freshet serve" is running, and the credential's Server URL. In a container, 127.0.0.1 is the container itself.`,
		});
	}

	private refusal(status: number, text: string): Refusal {
		const detail = jsonParse<{ detail?: string } | null>(text, { fallbackValue: null })?.detail;
		const messages: Record<number, string> = {
			401: 'The Freshet server rejected the API key',
			403: `The Freshet server refused the request: ${detail}`,
		};
		const fixes: Record<number, string> = {
			401: "Give the Freshet credential one of the keys under server.apiKeys in the server's freshet.yaml",
			403: 'An agent that is defined in this node needs a key with "admin: true"',
		};
		const message = detail ? (messages[status] ?? `Freshet: ${detail}`) : `${this.notFreshet()} (HTTP ${status})`;
		return Object.assign(new Refusal(this.ctx.getNode(), message, { description: fixes[status] }), { status });
	}

	private notFreshet = () => `${this.origin()} did not answer like a Freshet server`;

	private origin = () => new URL(this.url).origin;
}

async function readText(body: Body): Promise<string> {
	const chunks = [];
	for await (const chunk of body) chunks.push(chunk);
	return Buffer.concat(chunks).toString();
}

/** Reads the server's Server-Sent Events, each of which is one line. */
async function* readEvents(body: Body): AsyncGenerator<RunEvent> {
	const decoder = new TextDecoder();
	let unfinished = '';
	for await (const chunk of body) {
		const lines = decoder.decode(chunk, { stream: true }).split('\n');
		lines[0] = unfinished + lines[0];
		unfinished = lines.pop() ?? '';
		for (const line of lines) {
			if (line.startsWith('data:')) yield JSON.parse(line.slice('data:'.length)) as RunEvent;
		}
	}
}
