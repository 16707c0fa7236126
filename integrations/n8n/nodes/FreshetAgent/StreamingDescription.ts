import type { INodeProperties } from 'n8n-workflow';

import { unlessOnServer } from './AgentDescription';

const whileStreaming = { show: { enableStreaming: [true] }, ...unlessOnServer };

export const streamingFields: INodeProperties[] = [
	{
		displayName: 'Enable Streaming',
		name: 'enableStreaming',
		type: 'boolean',
		noDataExpression: true,
		default: false,
		description: "Whether to post the run's AG-UI events to a webhook. Text streams into n8n's chat either way.",
		displayOptions: unlessOnServer,
	},
	{
		displayName: 'Webhook URL',
		name: 'webhookUrl',
		type: 'string',
		default: '',
		required: true,
		placeholder: 'e.g. https://ops.example/agent-events',
		description: 'The Freshet server posts the batches, so it must be able to reach this',
		displayOptions: whileStreaming,
	},
	{
		displayName: 'Streaming Level',
		name: 'streamingLevel',
		type: 'options',
		options: [
			{ name: 'Minimal', value: 'minimal', description: 'Each message in one piece' },
			{ name: 'Standard', value: 'standard', description: 'Deltas, joined within a batch' },
			{ name: 'Verbose', value: 'verbose', description: 'Every delta, and notices of retries and compaction' },
		],
		default: 'standard',
		displayOptions: whileStreaming,
	},
	{
		displayName: 'Events to Stream',
		name: 'eventsToStream',
		type: 'multiOptions',
		options: [
			{ name: 'Run Started/Finished', value: 'run' },
			{ name: 'State Changes', value: 'state' },
			{ name: 'Steps', value: 'steps' },
			{ name: 'Text Messages', value: 'text' },
			{ name: 'Tool Calls', value: 'tools' },
		],
		default: ['run', 'tools', 'text'],
		displayOptions: whileStreaming,
	},
	{
		displayName: 'Webhook Authentication',
		name: 'webhookAuthentication',
		type: 'options',
		noDataExpression: true,
		options: [
			{ name: 'None', value: 'none' },
			{ name: 'Bearer Token, Basic Auth or Custom Headers', value: 'credential', description: 'Kept in the Webhook Credential, which appears at the top' },
		],
		default: 'none',
		displayOptions: whileStreaming,
	},
	{
		displayName: 'Delivery',
		name: 'delivery',
		type: 'collection',
		placeholder: 'Add setting',
		default: {},
		displayOptions: whileStreaming,
		options: [
			{ displayName: 'Batch Size', name: 'batchSize', type: 'number', typeOptions: { minValue: 1 }, default: 10, description: 'Events in one delivery' },
			{
				displayName: 'Batch Timeout (Ms)',
				name: 'batchTimeout',
				type: 'number',
				typeOptions: { minValue: 1 },
				default: 1000,
				description: 'The longest wait before a partial batch goes out',
			},
			{ displayName: 'Retry Attempts', name: 'retryAttempts', type: 'number', typeOptions: { minValue: 0 }, default: 3 },
			{
				displayName: 'Retry Delay (Ms)',
				name: 'retryDelay',
				type: 'number',
				typeOptions: { minValue: 1 },
				default: 1000,
				description: 'The first wait before a retry. The waits double.',
			},
		],
	},
	// A button cannot call a node's code, but a list can: its one entry is the outcome.
	{
		displayName: 'Test Webhook Connection',
		name: 'testWebhook',
		type: 'boolean',
		noDataExpression: true,
		default: false,
		description: 'Whether to have the Freshet server post an empty batch now, and show what came of it',
		displayOptions: whileStreaming,
	},
	{
		// eslint-disable-next-line n8n-nodes-base/node-param-display-name-wrong-for-dynamic-options -- there is nothing to choose
		displayName: 'Test Result',
		name: 'testResult',
		type: 'options',
		noDataExpression: true,
		typeOptions: { loadOptionsMethod: 'testWebhook' },
		default: 'Testing…',
		// eslint-disable-next-line n8n-nodes-base/node-param-description-wrong-for-dynamic-options -- likewise
		description: 'Switch the test off and on to repeat it',
		displayOptions: { ...whileStreaming, show: { enableStreaming: [true], testWebhook: [true] } },
	},
];
