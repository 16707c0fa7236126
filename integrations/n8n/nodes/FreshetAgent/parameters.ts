import type { IExecuteFunctions, ILoadOptionsFunctions } from 'n8n-workflow';
import { jsonParse, NodeOperationError } from 'n8n-workflow';

/** The providers that the server calls itself, and the credential of each. */
export const directProviders: Record<string, string> = {
	openai: 'freshetOpenAiApi',
	anthropic: 'freshetAnthropicApi',
	google: 'freshetGoogleApi',
	qiniu: 'freshetQiniuApi',
};

/** Reads and checks the node's parameters: for one item, or as the editor has them. */
export class Parameters {
	private constructor(
		readonly ctx: IExecuteFunctions | ILoadOptionsFunctions,
		readonly get: <T>(name: string, fallback: T) => T,
	) {}

	static ofItem(ctx: IExecuteFunctions, item: number) {
		// n8n takes undefined for no fallback at all.
		return new Parameters(ctx, <T>(name: string, fallback: T) => (ctx.getNodeParameter(name, item, null) as T | null) ?? fallback);
	}

	static ofEditor(ctx: ILoadOptionsFunctions) {
		return new Parameters(ctx, <T>(name: string, fallback: T) => (ctx.getNodeParameter(name, null) as T | null) ?? fallback);
	}

	get provider(): string {
		return this.get('provider', 'connected');
	}

	error(message: string, description?: string) {
		return new NodeOperationError(this.ctx.getNode(), message, { description });
	}

	/** An expression may give any value where the editor would take only text. */
	text(name: string): string {
		return asText(this.get(name, ''));
	}

	/** Returns the choice in a resource locator. */
	chosen(name: string, label: string): string {
		const value = asText(this.get(name, { value: '' }).value).trim();
		if (!value) throw this.error(`No ${label} is chosen`, `Pick one from the list, or give its name`);
		return value;
	}

	number(name: string, label: string, { min, max = Infinity, whole = true }: { min: number; max?: number; whole?: boolean }) {
		const given = this.text(name);
		const value = Number(given);
		if (given === '') return undefined;
		if (value >= min && value <= max && (whole ? Number.isInteger(value) : Number.isFinite(value))) return value;
		const range = max === Infinity ? `of at least ${min}` : `from ${min} to ${max}`;
		throw this.error(`${label} must be a ${whole ? 'whole number' : 'number'} ${range}, but is ${given}`);
	}

	list(name: string, label: string): unknown[] {
		const value = parsed(this.get(name, ''), []);
		if (!Array.isArray(value)) throw this.error(`${label} must be a list in JSON`);
		return value;
	}

	object(given: unknown, label: string): object {
		const value = asObject(given);
		if (!value) throw this.error(`${label} must be an object in JSON`);
		return value;
	}
}

export function asText(value: unknown): string {
	return typeof value === 'string' ? value : (JSON.stringify(value ?? undefined) ?? '');
}

/** Returns the object that a value is or spells, if any. */
export function asObject(given: unknown): object | undefined {
	const value = parsed(given, {});
	return typeof value === 'object' && value && !Array.isArray(value) ? value : undefined;
}

function parsed(value: unknown, empty: object): unknown {
	if (typeof value !== 'string') return value ?? empty;
	return value.trim() ? jsonParse<unknown>(value, { fallbackValue: null }) : empty;
}
