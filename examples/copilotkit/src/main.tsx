import { CopilotChat, CopilotKitProvider, useAgentContext, useDefaultRenderTool, useFrontendTool, useInterrupt } from "@copilotkit/react-core/v2";
import { useState } from "react";
import { createRoot } from "react-dom/client";
import { z } from "zod";
import "@copilotkit/react-core/v2/styles.css";
import "./shop.css";

// The thread's id is all that the browser keeps. Freshet has the rest.
const threadId = localStorage.getItem("thread") ?? crypto.randomUUID();
localStorage.setItem("thread", threadId);

function Shop() {
  const [basket, setBasket] = useState<string[]>([]);

  // What the agent knows of the page.
  useAgentContext({ description: "The customer's basket", value: basket });

  // A tool that runs here, in the browser.
  useFrontendTool({
    name: "addToBasket",
    description: "Put an item in the customer's basket",
    parameters: z.object({ item: z.string() }),
    handler: ({ item }) => {
      setBasket((items) => [...items, item]);
      return Promise.resolve("added");
    },
  });

  // Tools with `approval: true` in freshet.yaml wait for these buttons.
  useInterrupt({
    render: ({ interrupts, resolve }) => (
      <>
        {interrupts.map(({ id, message, metadata }) => (
          <div className="approval" key={id}>
            <span>
              {message} <code>{JSON.stringify(metadata?.["freshet.arguments"])}</code>
            </span>
            <button onClick={() => void resolve({ approved: true }, id)}>Approve</button>
            <button onClick={() => void resolve({ approved: false }, id)}>Refuse</button>
          </div>
        ))}
      </>
    ),
  });

  useDefaultRenderTool();

  return (
    <main>
      <header>
        <strong>Shop</strong>
        <output>Basket: {basket.join(", ") || "empty"}</output>
      </header>
      <CopilotChat threadId={threadId} />
    </main>
  );
}

const root = document.getElementById("root") as HTMLElement;
createRoot(root).render(
  <CopilotKitProvider runtimeUrl={root.dataset.runtimeUrl} enableInspector={false}>
    <Shop />
  </CopilotKitProvider>,
);
