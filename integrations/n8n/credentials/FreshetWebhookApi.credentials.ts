import type { Icon, ICredentialType, INodeProperties } from 'n8n-workflow';

export class FreshetWebhookApi implements ICredentialType {
	name = 'freshetWebhookApi';
	displayName = 'Freshet Webhook API';
	documentationUrl = 'https://github.com/freshet-run/freshet/blob/main/docs/n8n.md#credentials';
	icon: Icon = { light: 'file:../icons/freshet.svg', dark: 'file:../icons/freshet.dark.svg' };

	properties: INodeProperties[] = [
		{
			displayName: 'Authentication',
			name: 'method',
			type: 'options',
			options: [
				{ name: 'Basic Auth', value: 'basic' },
				{ name: 'Bearer Token', value: 'bearer' },
				{ name: 'Custom Headers', value: 'headers' },
				{ name: 'None', value: 'none' },
			],
			default: 'bearer',
			hint: 'To try it on the receiver, use Test Webhook Connection in the node',
		},
		{
			displayName: 'Bearer Token',
			name: 'token',
			type: 'string',
			typeOptions: { password: true },
			default: '',
			displayOptions: { show: { method: ['bearer'] } },
		},
		{ displayName: 'Username', name: 'username', type: 'string', default: '', displayOptions: { show: { method: ['basic'] } } },
		{
			displayName: 'Password',
			name: 'password',
			type: 'string',
			typeOptions: { password: true },
			default: '',
			displayOptions: { show: { method: ['basic'] } },
		},
		{
			displayName: 'Custom Headers',
			name: 'secretHeaders',
			type: 'string',
			typeOptions: { password: true },
			default: '',
			hint: 'A JSON object, such as {"X-Api-Key": "…"}',
			displayOptions: { show: { method: ['headers'] } },
		},
		{
			displayName: 'Signing Secret',
			name: 'signingSecret',
			type: 'string',
			typeOptions: { password: true },
			default: '',
			description: 'Optional. Signs each batch as Standard Webhooks: whsec_, then base64.',
		},
	];
}
