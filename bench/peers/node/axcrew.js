// AxCrew over AG-UI, for the `typed-` scenarios only: it streams nothing but typed fields.
import { randomUUID } from 'node:crypto';
import { AxCrew } from '@amitdeshmukh/ax-crew';
import { MODEL, MODEL_URL, SYSTEM, serve } from './agui.js';

process.env.BENCH_KEY = 'unused';
const crew = new AxCrew({
  crew: [{
    name: 'Typed',
    description: `${SYSTEM} You answer questions.`,
    signature: 'question:string -> reply:string',
    provider: 'openai',
    providerKeyName: 'BENCH_KEY',
    apiURL: MODEL_URL,
    ai: { model: MODEL },
  }],
});
await crew.addAllAgents();
const agent = crew.agents.get('Typed');

serve(async (messages, emit) => {
  const messageId = randomUUID();
  emit({ type: 'TEXT_MESSAGE_START', messageId, role: 'assistant' });
  for await (const { delta } of await agent.streamingForward({ question: messages.at(-1).content })) {
    if (delta.reply) emit({ type: 'TEXT_MESSAGE_CONTENT', messageId, delta: delta.reply });
  }
  emit({ type: 'TEXT_MESSAGE_END', messageId });
});
