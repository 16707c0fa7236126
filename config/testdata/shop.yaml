store: memory
stores: {cache: memory}
x-defaults: &defaults
  model: local/qwen3
  maxSteps: 4
providers:
  local:
    wire: openai-chat
    baseURL: http://127.0.0.1:8081/v1
    apiKey: ${LOCAL_KEY}
    stallTimeout: 90s
    models:
      qwen3: {contextWindow: 8192, price: {input: 0.5, output: 2}, temperature: false}
tools:
  order:
    description: Look up an order
    parameters: {type: object, properties: {zip: {type: string}, id: {type: integer, maximum: 9007199254740993}}, required: [id]}
    http:
      url: https://shop.example/customers/{user.id}/orders/{id}
      headers: {Authorization: "Bearer ${SHOP_KEY}"}
  refund:
    http: {method: POST, url: "https://shop.example/refunds"}
    idempotent: true
    timeout: 5s
    maxResultBytes: 1000
agents:
  support:
    <<: *defaults
    description: Helps customers
    fallback: [ollama/org/small]
    system: |
      Café prices are in ${CURRENCY:-euros}, never $${DOLLARS} or $5.
    tools:
      - order
      - refund
      - calculator
      - type: function
        function: {name: confirm, description: Ask the user, strict: true, parameters: {type: object}}
    autoExecuteTools: false
    maxParallelTools: 2
    maxSteps: 7
    maxRetries: 0
    timeout: 1h30m
    temperature: 0
    maxOutputTokens: 500
    reasoning: low
    store: cache
    memory: {type: summary, maxContextTokens: 4000, window: 3}
    history: client
    whenBusy: reject
    onDisconnect: continue
  billing: *defaults
server:
  retention: 30d
  drainTimeout: 5s
