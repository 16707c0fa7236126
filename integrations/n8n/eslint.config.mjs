import js from '@eslint/js';
import { n8nCommunityNodesPlugin as community } from '@n8n/eslint-plugin-community-nodes';
import base from 'eslint-plugin-n8n-nodes-base';
import ts from 'typescript-eslint';

const baseRules = (files, preset, overrides) => ({
	files,
	plugins: { 'n8n-nodes-base': base },
	rules: { ...base.configs[preset].rules, ...overrides },
});

export default ts.config(
	{ ignores: ['dist/', 'test/ai-node-sdk/'] },
	{
		files: ['**/*.ts'],
		extends: [js.configs.recommended, ts.configs.recommendedTypeChecked],
		languageOptions: { parserOptions: { projectService: true } },
		rules: {
			'@typescript-eslint/no-floating-promises': [
				'error',
				{ allowForKnownSafeCalls: [{ from: 'package', package: 'node:test', name: ['test', 'describe'] }] },
			],
		},
	},
	{ files: ['package.json'], languageOptions: { parser: ts.parser, parserOptions: { extraFileExtensions: ['.json'] } } },
	{ files: ['package.json', 'credentials/**/*.ts', 'nodes/**/*.ts'], extends: [community.configs.recommended] },

	// The rest is what n8n's own tooling for community nodes adds, with the rules that it switches off.
	baseRules(['package.json'], 'community'),
	baseRules(['credentials/**/*.ts'], 'credentials', {
		'n8n-nodes-base/cred-class-field-documentation-url-miscased': 'off',
		'n8n-nodes-base/cred-class-field-type-options-password-missing': 'off',
	}),
	baseRules(['nodes/**/*.ts'], 'nodes', {
		'n8n-nodes-base/node-class-description-inputs-wrong-regular-node': 'off',
		'n8n-nodes-base/node-class-description-outputs-wrong': 'off',
		'n8n-nodes-base/node-param-type-options-max-value-present': 'off',
	}),
);
