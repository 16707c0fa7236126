import type { EngineResponse, IExecuteFunctions, INodeType, INodeTypeDescription } from 'n8n-workflow';
import { NodeConnectionTypes } from 'n8n-workflow';

import { modelFields, optionFields, promptFields, threadFields, unlessOnServer } from './AgentDescription';
import { execute, type Progress } from './execute';
import { checkDatabase, checkKodo, checkWebhook, searchAgents, searchModels, testWebhook } from './methods';
import { streamingFields } from './StreamingDescription';
import { toolFields } from './ToolsDescription';

const model = { type: NodeConnectionTypes.AiLanguageModel, displayName: 'Model', maxConnections: 1, required: true };
const others = [
	{ type: NodeConnectionTypes.AiMemory, displayName: 'Memory', maxConnections: 1 },
	{ type: NodeConnectionTypes.AiTool, displayName: 'Tools' },
];
const inputs = (...subNodes: object[]) => JSON.stringify([NodeConnectionTypes.Main, ...subNodes], null, 1);

export class FreshetAgent implements INodeType {
	description: INodeTypeDescription = {
		displayName: 'Freshet Agent',
		name: 'freshetAgent',
		icon: { light: 'file:../../icons/freshet.svg', dark: 'file:../../icons/freshet.dark.svg' },
		group: ['transform'],
		version: 1,
		subtitle: '={{ $parameter.provider === "server" ? $parameter.agent : $parameter.provider === "connected" ? "" : $parameter.model }}',
		description: 'Runs an AI agent with tools and memory, and streams what it does',
		defaults: { name: 'Freshet Agent' },
		inputs: `={{ $parameter.provider === "connected" ? ${inputs(model, ...others)} : ${inputs(...others)} }}`,
		outputs: [NodeConnectionTypes.Main],
		// A tool cannot hand calls to n8n's engine, so this node could not run its own tools.
		usableAsTool: undefined,
		credentials: [
			{ name: 'freshetApi', displayName: 'Freshet Server', required: true },
			{ name: 'freshetOpenAiApi', displayName: "OpenAI Key (or Else the Server's)", displayOptions: { show: { provider: ['openai'] } } },
			{ name: 'freshetAnthropicApi', displayName: "Anthropic Key (or Else the Server's)", displayOptions: { show: { provider: ['anthropic'] } } },
			{ name: 'freshetGoogleApi', displayName: "Google Key (or Else the Server's)", displayOptions: { show: { provider: ['google'] } } },
			{ name: 'freshetQiniuApi', displayName: "Qiniu Key (or Else the Server's)", displayOptions: { show: { provider: ['qiniu'] } } },
			{
				name: 'freshetDatabaseApi',
				displayName: 'Checkpointer Connection',
				required: true,
				testedBy: 'checkDatabase',
				displayOptions: { show: { checkpointer: ['redis', 'postgres'] }, ...unlessOnServer },
			},
			{
				name: 'freshetKodoApi',
				displayName: 'Checkpointer Bucket',
				required: true,
				testedBy: 'checkKodo',
				displayOptions: { show: { checkpointer: ['kodo'] }, ...unlessOnServer },
			},
			{
				name: 'freshetWebhookApi',
				displayName: 'Webhook Credential',
				required: true,
				testedBy: 'checkWebhook',
				displayOptions: { show: { enableStreaming: [true], webhookAuthentication: ['credential'] }, ...unlessOnServer },
			},
		],
		properties: [...modelFields, ...promptFields, ...threadFields, ...toolFields, ...streamingFields, ...optionFields],
	};

	methods = {
		listSearch: { searchAgents, searchModels },
		loadOptions: { testWebhook },
		credentialTest: { checkDatabase, checkKodo, checkWebhook },
	};

	async execute(this: IExecuteFunctions, response?: EngineResponse) {
		return await execute(this, response as EngineResponse<Partial<Progress>> | undefined);
	}
}
