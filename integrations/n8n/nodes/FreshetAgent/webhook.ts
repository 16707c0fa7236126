import { asObject, type Parameters } from './parameters';

export interface WebhookCredential {
	method: 'none' | 'bearer' | 'basic' | 'headers';
	token?: string;
	username?: string;
	password?: string;
	secretHeaders?: string;
	signingSecret?: string;
}

/** Returns the agent's webhook, as freshet.yaml has it. */
export async function webhookOf(p: Parameters) {
	const url = p.text('webhookUrl').trim();
	const events = p.get('eventsToStream', ['run', 'tools', 'text']);
	if (!url) throw p.error('Streaming is on, but there is no Webhook URL', 'Give one, or switch Enable Streaming off');
	if (!events.length) throw p.error('Streaming is on, but Events to Stream is empty');
	const milliseconds = (name: string, label: string) => {
		const value = p.number(name, label, { min: 1 });
		return value && `${value}ms`;
	};
	return {
		url,
		level: p.get('streamingLevel', 'standard'),
		events,
		batchSize: p.number('delivery.batchSize', 'Batch Size', { min: 1 }),
		batchTimeout: milliseconds('delivery.batchTimeout', 'Batch Timeout'),
		retryAttempts: p.number('delivery.retryAttempts', 'Retry Attempts', { min: 0 }),
		retryDelay: milliseconds('delivery.retryDelay', 'Retry Delay'),
		...(p.text('webhookAuthentication') === 'credential' && (await authenticationOf(p))),
	};
}

async function authenticationOf(p: Parameters) {
	const credential = await p.ctx.getCredentials<WebhookCredential>('freshetWebhookApi');
	const problem = problemWith(credential);
	if (problem) throw p.error(`The webhook's credential is incomplete: ${problem}`);
	const { method, token, username, password, secretHeaders, signingSecret } = credential;
	const auth = { none: undefined, bearer: { bearer: token }, basic: { basic: { username, password } }, headers: { headers: asObject(secretHeaders) } };
	return { auth: auth[method], secret: signingSecret || undefined };
}

export function problemWith({ method, token, username, password, secretHeaders }: WebhookCredential): string | undefined {
	if (method === 'bearer' && !token?.trim()) return 'Bearer Token is empty';
	if (method === 'basic' && !(username && password)) return 'Basic Auth needs a username and a password';
	if (method === 'headers' && !Object.keys(asObject(secretHeaders) ?? {}).length) return 'Custom Headers must be a JSON object with at least one header';
	return undefined;
}
