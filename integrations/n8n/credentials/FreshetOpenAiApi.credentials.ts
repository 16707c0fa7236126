import type { Icon, ICredentialTestRequest, ICredentialType } from 'n8n-workflow';

import { providerFields } from './provider';

export class FreshetOpenAiApi implements ICredentialType {
	name = 'freshetOpenAiApi';
	displayName = 'Freshet OpenAI API';
	documentationUrl = 'https://github.com/freshet-run/freshet/blob/main/docs/n8n.md#credentials';
	icon: Icon = { light: 'file:../icons/freshet.svg', dark: 'file:../icons/freshet.dark.svg' };
	properties = providerFields('https://api.openai.com/v1');

	test: ICredentialTestRequest = {
		request: { url: '={{$credentials.url}}/models', headers: { Authorization: '=Bearer {{$credentials.apiKey}}' } },
	};
}
