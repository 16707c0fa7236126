stores: { side: memory, nowhere: none }
providers:
  mock:
    wire: openai-chat
    baseURL: http://${MOCK}/v1
    apiKey: mock-provider-key
    models:
      m: { price: { input: 3, output: 15 } }
builtins:
  imageGenerate: { model: mock/painter }
tools:
  order:
    description: Look up an order
    parameters: { type: object, properties: { id: { type: integer } } }
    function: "state.lastOrder = args.id; return {id: args.id, item: 'rain jacket'}"
  refund:
    description: Refund an order
    parameters: { type: object, properties: { id: { type: integer } } }
    function: "return 'refunded order ' + args.id"
    approval: true
  echo:
    description: Say it back
    parameters: { type: object, properties: { text: { type: string } } }
    function: "return args.text"
agents:
  support:
    model: mock/m
    tools: [order, refund, echo, imageGenerate]
    agents: [shipping]
  shipping:
    model: mock/m
    tools: [order, refund]
  triage:
    model: mock/m
    signature: 'complaint:string, order?:number, photo?:image -> reply:string, urgency:class "low, high", tags:string[]'
  forgetful:
    model: mock/m
    memory: { type: summary, window: 1 }
  trusting:
    model: mock/m
    history: client
    store: side
  stateless:
    model: mock/m
    store: nowhere
  hooked:
    model: mock/m
    webhook: { url: "http://${MOCK}/hook", retryAttempts: 0 }
server:
  heartbeatTimeout: 1s
