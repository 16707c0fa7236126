import type { Icon, ICredentialType, INodeProperties } from 'n8n-workflow';

export class FreshetKodoApi implements ICredentialType {
	name = 'freshetKodoApi';
	displayName = 'Freshet Kodo API';
	documentationUrl = 'https://github.com/freshet-run/freshet/blob/main/docs/n8n.md#credentials';
	icon: Icon = { light: 'file:../icons/freshet.svg', dark: 'file:../icons/freshet.dark.svg' };

	properties: INodeProperties[] = [
		{ displayName: 'Bucket', name: 'bucket', type: 'string', default: '', required: true },
		{ displayName: 'Access Key', name: 'accessKey', type: 'string', default: '', required: true },
		{ displayName: 'Secret Key', name: 'secretKey', type: 'string', typeOptions: { password: true }, default: '', required: true },
		{ displayName: 'Prefix', name: 'prefix', type: 'string', default: 'n8n-threads/' },
		{
			displayName: 'Region',
			name: 'region',
			type: 'string',
			default: '',
			placeholder: 'e.g. z0',
			description: 'If empty, the Freshet server asks Qiniu',
		},
	];
}
