// Hands the model's calls to n8n's engine, which alone can run a tool behind an approval.
import { getParametersJsonSchema } from '@n8n/ai-node-sdk';
import type { EngineRequest, EngineResponse, IDataObject, IExecuteFunctions, ITaskData } from 'n8n-workflow';
import { NodeConnectionTypes } from 'n8n-workflow';

import type { PendingCall, ToolStep } from './api';
import { asText } from './parameters';

type Action = EngineRequest['actions'][0];

interface LangChainTool {
	name: string;
	description: string;
	schema: object;
	metadata: { sourceNodeName: string; gatedToolNodeName?: string };
}

export type ConnectedTool = Pick<LangChainTool, 'name' | 'description' | 'schema'> & { node: string; inToolkit: boolean; gatedNode?: string };

/** A call that n8n has been handed. It must survive as JSON while the execution waits. */
export interface Handover {
	call: PendingCall;
	description: string;
	/** The tool's own node, for as long as the call awaits approval. */
	gatedNode?: string;
	step?: ToolStep;
	ran?: boolean;
}

export async function connectedTools(ctx: IExecuteFunctions, item: number): Promise<ConnectedTool[]> {
	const supplied = (await ctx.getInputConnectionData(NodeConnectionTypes.AiTool, item)) as Array<LangChainTool | { tools: LangChainTool[] }> | undefined;
	return (supplied ?? []).flatMap((one) =>
		('tools' in one ? one.tools : [one]).map(({ name, description, schema, metadata }) => ({
			name,
			description,
			schema,
			node: metadata.sourceNodeName,
			gatedNode: metadata.gatedToolNodeName,
			inToolkit: 'tools' in one,
		})),
	);
}

export const definitionOf = ({ name, description, schema }: ConnectedTool) => ({
	name,
	description,
	parameters: getParametersJsonSchema({ inputSchema: schema }),
});

/** Returns nothing unless n8n can run all the calls: the server takes their results only together. */
export function handOver(calls: PendingCall[], tools: ConnectedTool[], item: number) {
	const handovers: Handover[] = [];
	const actions: Action[] = [];
	for (const call of calls) {
		const tool = tools.find(({ name }) => name === call.name);
		if (!tool) return undefined;
		const input = tool.gatedNode ? { ...(call.arguments.hitlParameters as IDataObject), toolParameters: gatedInput(call) } : call.arguments;
		handovers.push({ call, description: tool.description, gatedNode: tool.gatedNode });
		actions.push(action(call, tool.node, tool.inToolkit ? { ...input, tool: call.name } : input, { itemIndex: item }));
	}
	return { handovers, actions };
}

/** Records what n8n's nodes gave, and returns the calls that have just been approved. */
export function takeBack(handovers: Handover[], responses: EngineResponse['actionResponses'], item: number): Action[] {
	const approved: Action[] = [];
	for (const handover of handovers.filter(({ step }) => !step)) {
		const { call, gatedNode } = handover;
		const response = responses.find(({ action }) => action.id === call.id);
		const outputs = response?.data.data?.ai_tool?.[0]?.map(({ json }) => json) ?? [];
		const failure = failureOf(response?.data, outputs);
		const answer = (toolResult: string, isError: boolean, durationMs = 0) => {
			handover.step = { type: 'tool', toolCallId: call.id, toolName: call.name, toolArgs: call.arguments, toolResult, durationMs, ...(isError && { isError }) };
		};
		const decision = (outputs[0]?.data ?? outputs[0] ?? {}) as IDataObject;
		if (!gatedNode) {
			answer(failure ? `Error: ${failure}` : resultOf(outputs), Boolean(failure), response?.data.executionTime);
			handover.ran = true;
		} else if (response && decision.approved === true) {
			approved.push(action(call, gatedNode, { ...gatedInput(call), tool: call.name }, { itemIndex: item, parentNodeName: response.action.nodeName }));
			handover.gatedNode = undefined;
		} else {
			answer(`Error: the user did not approve this call, so it was not run. ${failure ?? asText(decision.chatInput)}`.trim(), true);
		}
	}
	return approved;
}

/** n8n wraps the arguments of most gated tools, to set them apart from those of the approval. */
function gatedInput(call: PendingCall): IDataObject {
	const own = call.arguments.toolParameters ?? call.arguments;
	return typeof own === 'object' ? (own as IDataObject) : { input: own };
}

function action(call: PendingCall, nodeName: string, input: IDataObject, metadata: object): Action {
	return { actionType: 'ExecutionNodeAction', type: NodeConnectionTypes.AiTool, id: call.id, nodeName, input, metadata };
}

const soleField = (outputs: IDataObject[], name: string) =>
	outputs.length === 1 && Object.keys(outputs[0]).length === 1 ? outputs[0][name] : undefined;

function failureOf(data: ITaskData | undefined, outputs: IDataObject[]): string | undefined {
	if (!data) return 'n8n did not run the tool';
	if (data.error) return [data.error.message, data.error.description].filter(Boolean).join(': ');
	return asText(soleField(outputs, 'error')) || undefined;
}

const resultOf = (outputs: IDataObject[]) => asText(soleField(outputs, 'response') ?? outputs);
