import type { EngineRequest, EngineResponse, IDataObject, IExecuteFunctions, INodeExecutionData } from 'n8n-workflow';
import { NodeError, NodeOperationError } from 'n8n-workflow';

import { advance } from './item';
import { failureOf } from './output';
import { asText } from './parameters';
import type { Task } from './task';
import { takeBack } from './tools';

/** What the node needs when n8n calls it again, after running tools. n8n may store it, so it holds no secret. */
export interface Progress {
	outputs: IDataObject[];
	/** That of the first item without an output. */
	task: Task;
}

/** Works through the items in order, so that those of one thread follow each other. */
export async function execute(ctx: IExecuteFunctions, response?: EngineResponse<Partial<Progress>>): Promise<INodeExecutionData[][] | EngineRequest<object>> {
	// Copied, because n8n gives the same response again if it retries the node.
	const outputs = [...(response?.metadata.outputs ?? [])];
	let task = structuredClone(response?.metadata.task ?? []);

	const approved = takeBack(task.at(-1)?.handovers ?? [], response?.actionResponses ?? [], outputs.length);
	if (approved.length) return { actions: approved, metadata: { outputs, task } };

	for (let item = outputs.length; item < ctx.getInputData().length; item++, task = []) {
		const next = await advance(ctx, item, task).catch((error: Error) => {
			if (ctx.continueOnFail() && !ctx.getExecutionCancelSignal()?.aborted) return { output: failureOf(error) };
			const failure = error instanceof NodeError ? error : new NodeOperationError(ctx.getNode(), error);
			failure.context.itemIndex = item;
			throw failure;
		});
		if ('actions' in next) return { actions: next.actions, metadata: { outputs, task } };
		if (!next.output.success && !ctx.continueOnFail()) throw errorOf(ctx, next.output, item);
		outputs.push(next.output);
	}

	// An item's error sends it to the error output, but n8n then drops the rest of its JSON.
	const hasErrorOutput = ctx.getNode().onError === 'continueErrorOutput';
	return [outputs.map((json, item) => ({ json, pairedItem: { item }, ...(hasErrorOutput && !json.success && { error: errorOf(ctx, json, item) }) }))];
}

const advice: Record<string, string> = {
	max_steps: 'Raise Max Iterations under Options',
	timeout: 'Raise Timeout under Options',
};

function errorOf(ctx: IExecuteFunctions, output: IDataObject, itemIndex: number) {
	const message = asText(output.error);
	const error = new NodeOperationError(ctx.getNode(), message, { itemIndex, description: advice[asText(output.finishReason)] });
	// n8n swaps a message that mentions a network error for a general one of its own.
	return Object.assign(error, { message });
}
