import type { Icon, ICredentialTestRequest, ICredentialType } from 'n8n-workflow';

import { providerFields } from './provider';

export class FreshetQiniuApi implements ICredentialType {
	name = 'freshetQiniuApi';
	displayName = 'Freshet Qiniu API';
	documentationUrl = 'https://github.com/freshet-run/freshet/blob/main/docs/n8n.md#credentials';
	icon: Icon = { light: 'file:../icons/freshet.svg', dark: 'file:../icons/freshet.dark.svg' };
	properties = providerFields('https://api.qnaigc.com/v1');

	test: ICredentialTestRequest = {
		request: { url: '={{$credentials.url}}/models', headers: { Authorization: '=Bearer {{$credentials.apiKey}}' } },
	};
}
