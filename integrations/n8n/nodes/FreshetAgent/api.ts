// The parts of the server's HTTP API that the node reads and writes.
import type { IDataObject } from 'n8n-workflow';

export interface RunRequest {
	config?: object;
	threadId?: string;
	prompt?: string;
	history?: Message[];
	toolResults?: unknown[];
	resume?: unknown[];
	tools?: unknown[];
	spent?: { steps: number; ms: number };
	webhookWaitMs?: number;
}

/** An AG-UI message. */
export interface Message {
	id: string;
	role: 'user' | 'assistant' | 'tool';
	content: string;
	toolCalls?: Array<{ id: string; type: 'function'; function: { name: string; arguments: string } }>;
	toolCallId?: string;
}

/** An AG-UI event. */
export interface RunEvent {
	type: string;
	subagentRunId?: string;
	delta?: string;
	name?: string;
	value?: unknown;
	stepName?: string;
}

export interface PendingCall {
	id: string;
	name: string;
	arguments: IDataObject;
}

export interface ToolStep {
	type: 'tool';
	toolCallId: string;
	toolName: string;
	toolArgs: IDataObject;
	toolResult: string;
	isError?: boolean;
	durationMs: number;
}

export type Step = (ToolStep | { type: 'text' | 'reasoning'; text: string }) & { agent: string; subagentRunId?: string };

export interface Usage {
	inputTokens: number;
	outputTokens: number;
	totalTokens: number;
	incomplete?: boolean;
	costUSD?: number;
}

export interface ToolInfo {
	name: string;
	description: string;
}

export interface Streaming {
	eventsGenerated: number;
	aguiEventsGenerated: number;
	eventsDelivered: number;
	eventsPending: number;
	status: string;
}

export interface Result {
	success: boolean;
	status: 'running' | 'finished';
	finishReason: string;
	error?: string;
	input: string | IDataObject;
	output: string | IDataObject;
	reasoning?: string;
	pendingToolCalls?: PendingCall[];
	threadId: string;
	runId: string;
	agent: string;
	executionTime: number;
	intermediateSteps: Step[];
	tools: ToolInfo[];
	toolsExecuted: number;
	retryCount: number;
	usage: Usage;
	modelCalls?: Array<{ agent: string; usage: Usage }>;
	notices?: string[];
	memory: boolean;
	configuration: { maxSteps: number };
	streaming?: Streaming;
}

export interface RelayCall {
	id: string;
	name: string;
	arguments: string;
}

/** The server's request for one turn of the connected model. */
export interface Ask {
	id: string;
	system?: string;
	messages: Array<{ role: Message['role']; text: string; calls?: RelayCall[]; callId?: string; opaque?: unknown }>;
	tools: Array<ToolInfo & { parameters: object }>;
}

export interface RelayBatch {
	deltas: Array<{ reasoning: string; text: string }>;
	end?: {
		calls?: RelayCall[];
		finish?: 'length' | 'content_filter';
		usage?: { input: number; output: number; reasoning?: number; cacheRead?: number; cacheWrite?: number };
		opaque?: unknown;
		error?: string;
		retryable?: boolean;
		overflow?: boolean;
	};
}
