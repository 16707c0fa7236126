import type { Icon, ICredentialTestRequest, ICredentialType } from 'n8n-workflow';

import { providerFields } from './provider';

export class FreshetAnthropicApi implements ICredentialType {
	name = 'freshetAnthropicApi';
	displayName = 'Freshet Anthropic API';
	documentationUrl = 'https://github.com/freshet-run/freshet/blob/main/docs/n8n.md#credentials';
	icon: Icon = { light: 'file:../icons/freshet.svg', dark: 'file:../icons/freshet.dark.svg' };
	properties = providerFields('https://api.anthropic.com/v1');

	test: ICredentialTestRequest = {
		request: { url: '={{$credentials.url}}/models', headers: { 'x-api-key': '={{$credentials.apiKey}}', 'anthropic-version': '2023-06-01' } },
	};
}
