export function getParametersJsonSchema(tool: { inputSchema: object }): object;
