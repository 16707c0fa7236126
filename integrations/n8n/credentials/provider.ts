import type { INodeProperties } from 'n8n-workflow';

/** The fields of a model provider's credential. */
export const providerFields = (baseUrl: string): INodeProperties[] => [
	{
		displayName: 'API Key',
		name: 'apiKey',
		type: 'string',
		typeOptions: { password: true },
		default: '',
		required: true,
		description: 'Sent to the Freshet server with each run, which does not store it',
	},
	{
		displayName: 'Base URL',
		name: 'url',
		type: 'string',
		default: baseUrl,
		required: true,
		description: "The API's address, up to and including its version",
	},
];
