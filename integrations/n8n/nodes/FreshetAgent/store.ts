import type { Parameters } from './parameters';

export interface Kodo {
	bucket: string;
	accessKey: string;
	secretKey: string;
	prefix: string;
	region: string;
}

export const databaseSchemes = { redis: ['redis:', 'rediss:'], postgres: ['postgres:', 'postgresql:'] };

export const schemeOf = (url: string) => (URL.canParse(url) ? new URL(url).protocol : '');

/** Returns the checkpointer as the server takes it, and a label for it that holds no secret. */
export async function storeOf(p: Parameters): Promise<{ url?: string; label: string | null }> {
	const kind = p.get<string>('checkpointer', 'none');
	switch (kind) {
		case 'server': {
			const name = p.text('storeName').trim();
			if (name.includes(':')) throw p.error("Store Name must be a name from the server's freshet.yaml, not a URL");
			return { url: name || undefined, label: name ? `server:${name}` : 'server' };
		}
		case 'redis':
		case 'postgres': {
			const url = (await p.ctx.getCredentials<{ secretUrl: string }>('freshetDatabaseApi')).secretUrl.trim();
			if (!databaseSchemes[kind].includes(schemeOf(url))) {
				throw p.error(`The checkpointer's connection string must be a URL that starts with ${kind}://`);
			}
			const { protocol, host, pathname } = new URL(url);
			return { url, label: `${kind}:${protocol}//${host}${pathname}` };
		}
		case 'kodo': {
			const { bucket, accessKey, secretKey, prefix, region } = await p.ctx.getCredentials<Kodo>('freshetKodoApi');
			const escape = encodeURIComponent;
			const path = [bucket, ...prefix.split('/')].map(escape).join('/');
			const query = region ? `?region=${escape(region)}` : '';
			return { url: `kodo://${escape(accessKey)}:${escape(secretKey)}@${path}${query}`, label: `kodo:${bucket}/${prefix}` };
		}
		default:
			return { url: kind, label: kind === 'none' ? null : kind };
	}
}
