# yaml-language-server: $schema=../../freshet.schema.json
tools:
  refund:
    description: Refund an order
    parameters: {type: object, properties: {id: {type: integer}}, required: [id]}
    approval: true
    function: "return `refunded order ${args.id}`"

agents:
  shop:
    model: anthropic/claude-sonnet-5-6
    system: You help the customers of a web shop that sells rainwear.
    tools: [refund]

server:
  cors: ["${APP_ORIGIN:-http://127.0.0.1:5173}"]
