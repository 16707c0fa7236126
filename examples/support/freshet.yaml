# yaml-language-server: $schema=../../freshet.schema.json
# A support agent with no Go. In this folder, with ANTHROPIC_API_KEY set:
#   freshet chat
# Then ask where order 7 is, or for a refund.

tools:
  order:
    description: Look up an order
    parameters: &order {type: object, properties: {id: {type: integer}}, required: [id]}
    # For your own API, replace the function with:
    #   http: {url: "https://shop.example/orders/{id}"}
    function: |
      return {id: args.id, item: "rain jacket", status: "shipped"}
  refund:
    description: Refund an order
    parameters: *order
    approval: true # the run waits, across restarts, until a person decides
    function: |
      return `refunded order ${args.id}`

agents:
  support:
    model: anthropic/claude-sonnet-5-6
    system: You help the customers of a web shop. Have complaints triaged before you answer them.
    tools: [order, refund]
    agents: [triage]
  triage:
    description: Says how urgent a complaint is
    model: anthropic/claude-haiku-5-5
    signature: 'complaint:string -> urgency:class "low, high", tags:string[]'
