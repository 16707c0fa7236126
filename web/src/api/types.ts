// The parts of the HTTP API's answers that the console reads.
import type { Interrupt, Message } from "@ag-ui/core";

export type Fields = Record<string, unknown>;

export interface Schema {
  type?: string;
  description?: string;
  enum?: string[];
  format?: string;
  minimum?: number;
  maximum?: number;
  items?: Schema;
  properties?: Record<string, Schema>;
  required?: string[];
}

export interface Agent {
  name: string;
  description: string;
  model: string;
  tools: { name: string; description: string }[];
  agents: { name: string; description: string }[];
  inputSchema?: Schema;
  outputs?: { name: string }[];
  clientHistory: boolean;
  store?: string;
  webhook: boolean;
}

export type ThreadStatus = "idle" | "running" | "waiting";

export interface ThreadHead {
  id: string;
  title: string;
  agent: string;
  user?: string;
  status: ThreadStatus;
  updatedAt: string;
  store?: string;
}

export interface Usage {
  inputTokens: number;
  outputTokens: number;
  totalTokens: number;
  incomplete?: boolean;
  costUSD?: number;
}

export interface Step {
  toolCallId?: string;
  toolArgs?: unknown;
  durationMs?: number;
}

export interface Delivery {
  runId: string;
  status: string;
  eventsDelivered: number;
  eventsPending: number;
}

export interface Run {
  runId: string;
  agent: string;
  model?: string;
  status: "running" | "finished";
  success: boolean;
  finishReason?: string;
  error?: string;
  input: string | Fields;
  output: string | Fields;
  interrupts?: Interrupt[];
  timestamp: string;
  executionTime: number;
  intermediateSteps: Step[];
  usage: Usage;
  usageByAgent?: Record<string, Usage>;
  notices?: string[];
  streaming?: Delivery;
}

export interface Thread {
  title: string;
  status: ThreadStatus;
  messages: Message[];
  state: unknown;
  runs: Run[];
}

export interface Interval {
  type: "run" | "model" | "tool" | "agent" | "compaction";
  runId: string;
  name?: string;
  start: string;
  end?: string;
  subagentRunId?: string;
  parentSubagentRunId?: string;
  toolCallId?: string;
  messageId?: string;
  failed?: boolean;
  usage?: Usage;
  summary?: string;
  kept?: string[];
  shortened?: string[];
}
