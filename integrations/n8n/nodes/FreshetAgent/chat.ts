import type { IExecuteFunctions } from 'n8n-workflow';

import type { RunEvent } from './api';

const gap = '\n\n';

/**
 * Streams a run's text into n8n's chat or a streaming webhook. That wire cannot
 * take text back, so a retry is held for as long as it repeats what is shown.
 */
export class Chat {
	private readonly streaming: boolean;
	private open = false;
	/** What is shown of this step, and how much of that the present attempt has written. */
	private shown = '';
	private written = 0;

	/** `follows` says that text came before, which the next must not run into. */
	constructor(
		private readonly ctx: IExecuteFunctions,
		private readonly item: number,
		private follows: boolean,
	) {
		this.streaming = ctx.isStreaming();
	}

	hear(event: RunEvent): void {
		if (event.subagentRunId) return;
		if (event.type === 'TEXT_MESSAGE_CONTENT') this.write(event.delta ?? '');
		else if (event.type === 'TEXT_MESSAGE_START' && this.written) this.write(gap);
		else if (event.type === 'STEP_STARTED') this.nextStep();
		else if (event.name === 'freshet.retry') this.written = 0;
	}

	/** Adds what is missing of an answer whose stream was cut. */
	complete(text: string): void {
		this.written = 0;
		this.write(text);
	}

	close(): void {
		if (this.open) this.ctx.sendChunk('end', this.item);
	}

	private nextStep(): void {
		this.follows ||= this.shown !== '';
		this.shown = '';
		this.written = 0;
	}

	private write(text: string): void {
		if (this.written < this.shown.length) {
			const expected = this.shown.slice(this.written, this.written + text.length);
			if (text.startsWith(expected)) {
				this.written += expected.length;
				text = text.slice(expected.length);
			} else {
				text = this.shown.slice(0, this.written) + text;
				this.nextStep();
			}
		}
		if (!text || !this.streaming) return;
		if (!this.open) this.ctx.sendChunk('begin', this.item);
		this.ctx.sendChunk('item', this.item, this.follows ? gap + text : text);
		this.open = true;
		this.follows = false;
		this.shown += text;
		this.written = this.shown.length;
	}
}
