import { rmSync } from 'node:fs';
import { after, before, describe } from 'node:test';

import { editorTests } from './editor';
import { errorTests } from './errors';
import { Host, type Setup } from './host';
import { modelTests } from './model';
import { runTests } from './runs';
import { keys, Outside, scratchFolder, startFreshet } from './services';
import { toolTests } from './tools';

/** The suites share one server, so they take turns. */
export class World {
	readonly outside = new Outside();
	freshet!: Awaited<ReturnType<typeof startFreshet>>;

	/** Returns the node with Qiniu as its provider, unless there is a model to connect. */
	node(setup: Setup = {}): Host {
		return new Host({
			...setup,
			parameters: { ...(!setup.model && { provider: 'qiniu', model: { __rl: true, mode: 'name', value: 'mock' } }), ...setup.parameters },
			credentials: {
				freshetApi: { url: this.freshet.url, apiKey: keys.admin },
				freshetQiniuApi: { url: `${this.outside.url}/v1`, apiKey: keys.model },
				...setup.credentials,
			},
		});
	}

	get streaming() {
		return { enableStreaming: true, webhookUrl: `${this.outside.url}/hook` };
	}
}

const world = new World();
const folder = scratchFolder();

before(async () => {
	world.freshet = await startFreshet(folder, await world.outside.start());
});

after(async () => {
	world.outside.stop();
	await world.freshet?.stop();
	rmSync(folder, { recursive: true });
});

describe('runs', () => runTests(world));
describe('a connected model', () => modelTests(world));
describe('tools', () => toolTests(world));
describe('errors', () => errorTests(world));
describe('the editor', () => editorTests(world));
