import type { INodeProperties } from 'n8n-workflow';

import { unlessOnServer } from './AgentDescription';

const forHttp = { show: { type: ['http'] } };

export const toolFields: INodeProperties[] = [
	{
		displayName: 'Built-in Tools',
		name: 'builtinTools',
		type: 'multiOptions',
		options: [
			{ name: 'Generate Image', value: 'imageGenerate' },
			{ name: 'Generate Video', value: 'videoGenerate' },
			{ name: 'OCR', value: 'ocr' },
			{ name: 'Web Search', value: 'webSearch' },
		],
		default: [],
		description: "These call Qiniu, with this node's Qiniu credential or else the Freshet server's own key",
		displayOptions: unlessOnServer,
	},
	{
		displayName: 'Tools',
		name: 'tools',
		type: 'fixedCollection',
		typeOptions: { multipleValues: true },
		placeholder: 'Add Tool',
		default: {},
		description: 'Tools that the Freshet server runs. For one that needs a credential, connect a tool node instead.',
		displayOptions: unlessOnServer,
		options: [
			{
				displayName: 'Tool',
				name: 'tool',
				// eslint-disable-next-line n8n-nodes-base/node-param-fixed-collection-type-unsorted-items -- the order in which one fills them in
				values: [
					{ displayName: 'Name', name: 'name', type: 'string', default: '', required: true, placeholder: 'e.g. order' },
					{ displayName: 'Description', name: 'description', type: 'string', default: '', description: 'Tells the model when to use it' },
					{
						displayName: 'Parameters',
						name: 'parameters',
						type: 'json',
						default: '{"type": "object", "properties": {}}',
						description: 'The JSON Schema of the arguments',
					},
					{
						displayName: 'Type',
						name: 'type',
						type: 'options',
						options: [
							{ name: 'HTTP', value: 'http' },
							{ name: 'Function', value: 'function' },
						],
						default: 'http',
					},
					{
						displayName: 'Method',
						name: 'method',
						type: 'options',
						options: ['DELETE', 'GET', 'PATCH', 'POST', 'PUT'].map((method) => ({ name: method, value: method })),
						default: 'GET',
						displayOptions: forHttp,
					},
					{
						displayName: 'URL',
						name: 'url',
						type: 'string',
						default: '',
						placeholder: 'e.g. https://shop.example/orders/{order}',
						description: '{name} is an argument. The others go in the query (GET, DELETE) or the JSON body.',
						displayOptions: forHttp,
					},
					{ displayName: 'Headers', name: 'headers', type: 'json', default: '{}', displayOptions: forHttp },
					{
						displayName: 'JavaScript',
						name: 'code',
						type: 'string',
						typeOptions: { rows: 4 },
						default: '',
						placeholder: 'e.g. return args.net * 1.25',
						description: "The body of a function of args. It runs in the server's sandbox, with no network or files.",
						displayOptions: { show: { type: ['function'] } },
					},
				],
			},
		],
	},
	{
		displayName: 'Tool Definitions',
		name: 'toolDefinitions',
		type: 'json',
		typeOptions: { rows: 1 },
		default: '[]',
		description: "A list in OpenAI's function format. Calls to these come out as pendingToolCalls, for the workflow to answer.",
	},
];
