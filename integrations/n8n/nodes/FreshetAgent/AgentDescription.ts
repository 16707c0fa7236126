import type { INodeProperties } from 'n8n-workflow';

import { directProviders } from './parameters';

/** For settings that an agent on the server has for itself. */
export const unlessOnServer = { hide: { '/provider': ['server'] } };

export const modelFields: INodeProperties[] = [
	{
		displayName: 'AI Provider',
		name: 'provider',
		type: 'options',
		noDataExpression: true,
		options: [
			{ name: 'Agent on the Server', value: 'server', description: "One that the server's freshet.yaml defines" },
			{ name: 'Anthropic', value: 'anthropic' },
			{ name: 'Connected Model', value: 'connected', description: 'Any chat model node. Its key stays in n8n.' },
			{ name: 'Google', value: 'google' },
			{ name: 'OpenAI', value: 'openai' },
			{ name: 'Qiniu', value: 'qiniu' },
		],
		default: 'connected',
	},
	// This places the credentials. The editor would put them beside the last setting that one depends on.
	{ displayName: 'Credentials', name: 'credentials', type: 'credentials', default: '' },
	{
		displayName: 'Agent',
		name: 'agent',
		type: 'resourceLocator',
		default: { mode: 'list', value: '' },
		required: true,
		modes: [
			{ displayName: 'From List', name: 'list', type: 'list', typeOptions: { searchListMethod: 'searchAgents', searchable: true } },
			{ displayName: 'By Name', name: 'name', type: 'string', placeholder: 'e.g. support' },
		],
		displayOptions: { show: { provider: ['server'] } },
	},
	{
		displayName: 'Model',
		name: 'model',
		type: 'resourceLocator',
		default: { mode: 'list', value: '' },
		required: true,
		typeOptions: { loadOptionsDependsOn: ['provider'] },
		modes: [
			{ displayName: 'From List', name: 'list', type: 'list', typeOptions: { searchListMethod: 'searchModels', searchable: true } },
			{ displayName: 'By Name', name: 'name', type: 'string', placeholder: 'Any name that the provider knows' },
		],
		displayOptions: { show: { provider: Object.keys(directProviders) } },
	},
];

export const promptFields: INodeProperties[] = [
	{
		displayName: 'Prompt Type',
		name: 'promptType',
		type: 'options',
		noDataExpression: true,
		options: [
			{ name: 'Auto', value: 'auto', description: "The previous node's chatInput, prompt, text, message or input" },
			{ name: 'Define', value: 'define', description: 'Text or an expression' },
			{ name: 'Continue Thread', value: 'answers', description: 'Answer the pending calls or interrupts of an earlier run' },
		],
		default: 'auto',
	},
	{
		displayName: 'Text',
		name: 'text',
		type: 'string',
		typeOptions: { rows: 3 },
		default: '',
		required: true,
		placeholder: 'e.g. Where is order 7?',
		displayOptions: { show: { promptType: ['define'] } },
	},
	{
		displayName: 'Answers',
		name: 'answers',
		type: 'json',
		default: '[]',
		hint: 'e.g. [{"id": "call_1", "content": "It ships today"}]',
		required: true,
		description: 'A list of tool results for pendingToolCalls, or of decisions for interrupts',
		displayOptions: { show: { promptType: ['answers'] } },
	},
	{
		displayName: 'System Prompt',
		name: 'systemPrompt',
		type: 'string',
		typeOptions: { rows: 3 },
		default: 'You are a helpful assistant. Use your tools when they help, and say so when you do not know.',
		displayOptions: unlessOnServer,
	},
];

const byCredential = 'Its credential appears at the top';

export const threadFields: INodeProperties[] = [
	{
		displayName: 'Checkpointer',
		name: 'checkpointer',
		type: 'options',
		noDataExpression: true,
		options: [
			{ name: 'Kodo', value: 'kodo', description: byCredential },
			{ name: 'Memory', value: 'memory', description: 'Until the Freshet server restarts' },
			{ name: 'None', value: 'none', description: 'Only a connected memory node remembers' },
			{ name: 'PostgreSQL', value: 'postgres', description: byCredential },
			{ name: 'Redis', value: 'redis', description: byCredential },
			{ name: 'Server Store', value: 'server', description: "One of the Freshet server's own stores" },
		],
		default: 'none',
		description: 'Where the conversation is kept between executions',
		displayOptions: unlessOnServer,
	},
	{
		displayName: 'Store Name',
		name: 'storeName',
		type: 'string',
		default: '',
		placeholder: "The server's default store",
		description: 'A name under <code>stores</code> in freshet.yaml',
		displayOptions: { show: { checkpointer: ['server'] }, ...unlessOnServer },
	},
	{
		displayName: 'Thread ID',
		name: 'threadId',
		type: 'string',
		default: '',
		placeholder: "The chat's session, or else a new thread",
		description: 'Names the conversation',
	},
];

export const optionFields: INodeProperties[] = [
	{
		displayName: 'Options',
		name: 'options',
		type: 'collection',
		placeholder: 'Add option',
		default: {},
		displayOptions: unlessOnServer,
		options: [
			{
				displayName: 'Auto-Execute Tools',
				name: 'autoExecuteTools',
				type: 'boolean',
				default: true,
				description: 'Whether to run the tools that the model calls. If off, the calls come out as pendingToolCalls.',
			},
			{
				displayName: 'Image Model',
				name: 'imageModel',
				type: 'string',
				default: 'kling-v2-1',
				description: "One of Qiniu's, or provider/model for a provider with OpenAI's images API",
			},
			{
				displayName: 'Max Context Tokens',
				name: 'maxContextTokens',
				type: 'number',
				typeOptions: { minValue: 1000 },
				default: 32000,
				description: 'The size at which the history is compacted',
			},
			{
				displayName: 'Max Iterations',
				name: 'maxIterations',
				type: 'number',
				typeOptions: { minValue: 1, maxValue: 50 },
				default: 5,
				description: 'The most model calls for one item',
			},
			{
				displayName: 'Memory Type',
				name: 'memoryType',
				type: 'options',
				options: [
					{ name: 'Buffer', value: 'buffer', description: 'Turns that no longer fit are left out' },
					{ name: 'Summary', value: 'summary', description: 'Turns that no longer fit are summarised' },
					{ name: 'None', value: 'none', description: 'The model sees no past turn' },
				],
				default: 'buffer',
			},
			{
				displayName: 'SearXNG URL',
				name: 'searxngUrl',
				type: 'string',
				default: '',
				description: "An instance for Web Search to use in place of Qiniu's search",
			},
			{
				displayName: 'Temperature',
				name: 'temperature',
				type: 'number',
				typeOptions: { minValue: 0, maxValue: 2, numberPrecision: 2 },
				default: 0.7,
				description: 'Left out for models that refuse it',
				displayOptions: { hide: { '/provider': ['connected'] } },
			},
			{
				displayName: 'Timeout (Seconds)',
				name: 'timeout',
				type: 'number',
				typeOptions: { minValue: 5 },
				default: 30,
				description: 'The limit for one item, not counting waits for approval. Without this option it is 30 seconds, or long enough for the image and video tools if one is on.',
			},
			{ displayName: 'Video Model', name: 'videoModel', type: 'string', default: 'kling-video-o1', description: "One of Qiniu's" },
		],
	},
];
