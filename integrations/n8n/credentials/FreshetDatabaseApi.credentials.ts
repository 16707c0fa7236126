import type { Icon, ICredentialType, INodeProperties } from 'n8n-workflow';

export class FreshetDatabaseApi implements ICredentialType {
	name = 'freshetDatabaseApi';
	displayName = 'Freshet Database API';
	documentationUrl = 'https://github.com/freshet-run/freshet/blob/main/docs/n8n.md#credentials';
	icon: Icon = { light: 'file:../icons/freshet.svg', dark: 'file:../icons/freshet.dark.svg' };

	properties: INodeProperties[] = [
		{
			displayName: 'Connection String',
			name: 'secretUrl',
			type: 'string',
			typeOptions: { password: true },
			default: '',
			required: true,
			hint: 'redis://:password@host:6379/0 or postgresql://user:password@host/database',
			description: 'The Freshet server makes the connection, so name the host as that server sees it. The test checks only the form.',
		},
	];
}
