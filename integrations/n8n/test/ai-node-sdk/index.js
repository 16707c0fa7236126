// The tests' tools have JSON Schemas, which the real function also returns as they are.
exports.getParametersJsonSchema = (tool) => tool.inputSchema;
