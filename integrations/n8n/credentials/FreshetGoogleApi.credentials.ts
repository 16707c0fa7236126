import type { Icon, ICredentialTestRequest, ICredentialType } from 'n8n-workflow';

import { providerFields } from './provider';

export class FreshetGoogleApi implements ICredentialType {
	name = 'freshetGoogleApi';
	displayName = 'Freshet Google API';
	documentationUrl = 'https://github.com/freshet-run/freshet/blob/main/docs/n8n.md#credentials';
	icon: Icon = { light: 'file:../icons/freshet.svg', dark: 'file:../icons/freshet.dark.svg' };
	properties = providerFields('https://generativelanguage.googleapis.com/v1beta');

	test: ICredentialTestRequest = {
		request: { url: '={{$credentials.url}}/models', headers: { 'x-goog-api-key': '={{$credentials.apiKey}}' } },
	};
}
