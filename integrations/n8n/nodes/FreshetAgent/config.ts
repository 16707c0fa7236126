// Turns the node's parameters into the configuration that POST /v1/runs takes.
import { directProviders, type Parameters } from './parameters';
import { storeOf } from './store';
import { webhookOf } from './webhook';

interface ListedTool {
	name: string;
	description: string;
	parameters: unknown;
	type: 'http' | 'function';
	method: string;
	url: string;
	headers: unknown;
	code: string;
}

// n8n leaves out an option until it is added, whatever default the editor shows.
const defaults = { maxIterations: 5, timeout: 30, maxContextTokens: 32000 };

/** The agent's name in results and webhook batches. */
export const agentName = 'n8n';

/** `relayed` is the name of the connected model, if there is one. */
export async function configOf(p: Parameters, relayed?: string) {
	const builtins = p.get<string[]>('builtinTools', []);
	const makesMedia = builtins.includes('imageGenerate') || builtins.includes('videoGenerate');
	// The server's own default allows for its slowest tool.
	const timeout = p.number('options.timeout', 'Timeout', { min: 5, max: 86400, whole: false }) ?? (makesMedia ? undefined : defaults.timeout);
	const agent = {
		model: relayed ? `relay/${relayed}` : `${p.provider}/${p.chosen('model', 'model')}`,
		system: p.text('systemPrompt'),
		tools: [...builtins, ...p.get<ListedTool[]>('tools.tool', []).map((tool) => listedTool(p, tool))],
		autoExecuteTools: p.get('options.autoExecuteTools', true),
		maxSteps: p.number('options.maxIterations', 'Max Iterations', { min: 1, max: 50 }) ?? defaults.maxIterations,
		timeout: timeout && `${timeout}s`,
		temperature: relayed ? undefined : p.number('options.temperature', 'Temperature', { min: 0, max: 2, whole: false }),
		memory: {
			type: p.get('options.memoryType', 'buffer'),
			maxContextTokens: p.number('options.maxContextTokens', 'Max Context Tokens', { min: 1000 }) ?? defaults.maxContextTokens,
		},
		webhook: p.get('enableStreaming', false) ? await webhookOf(p) : undefined,
	};
	const store = await storeOf(p);
	return {
		config: { store: store.url, providers: await providersOf(p), builtins: builtinsOf(p), agents: { [agentName]: agent } },
		checkpointer: store.label,
	};
}

/** Without a credential, the server uses its own provider of that name. */
async function providersOf(p: Parameters) {
	const type = directProviders[p.provider];
	if (!type || !p.ctx.getNode().credentials?.[type]) return undefined;
	const { apiKey, url } = await p.ctx.getCredentials<{ apiKey: string; url: string }>(type);
	return { [p.provider]: { apiKey, baseURL: url } };
}

function builtinsOf(p: Parameters) {
	const model = (name: string) => (name ? { model: name.includes('/') ? name : `qiniu/${name}` } : undefined);
	const searxng = p.text('options.searxngUrl');
	return {
		webSearch: searxng ? { searxng } : undefined,
		imageGenerate: model(p.text('options.imageModel')),
		videoGenerate: model(p.text('options.videoModel')),
	};
}

function listedTool(p: Parameters, { name, description, parameters, type, method, url, headers, code }: ListedTool) {
	const definition = { name, description, parameters: p.object(parameters, `Parameters of the tool "${name}"`) };
	if (!(type === 'function' ? code : url)?.trim()) {
		throw p.error(`The tool "${name}" has no ${type === 'function' ? 'JavaScript' : 'URL'}`);
	}
	if (type === 'function') return { ...definition, function: code };
	return { ...definition, http: { method, url, headers: p.object(headers, `Headers of the tool "${name}"`) } };
}
