import { ArrowUpRight, Bot, Wrench } from "lucide-preact";
import { agents, welcome } from "../api/catalog";
import type { Agent } from "../api/types";
import { newChatLink } from "../shell/route";
import { titleOf } from "../ui/format";

const maxTools = 12;

/** What a new chat shows: who the agent is, and what to ask it. */
export function Welcome({ agent, onAsk }: { agent: Agent; onAsk: (prompt: string) => void }) {
  const prompts = welcome.value.prompts?.[agent.name] ?? [];
  const hint = agent.inputSchema ? "Fill in the inputs below to run it." : "Write a message below to start a thread.";
  return (
    <div class="welcome">
      {agents.value.length > 1 && (
        <nav class="picker" aria-label="Agents">
          {agents.value.map(({ name }) => (
            <a key={name} href={newChatLink(name)} aria-current={name === agent.name ? "page" : undefined}>
              {name}
            </a>
          ))}
        </nav>
      )}
      <h2>{agent.name}</h2>
      <p>{agent.description || hint}</p>
      <ul class="tags" aria-label="Model, tools and sub-agents">
        <li class="mono">{agent.model}</li>
        {agent.tools.slice(0, maxTools).map(({ name, description }) => (
          <li key={name} title={description}>
            <Wrench /> {name}
          </li>
        ))}
        {agent.tools.length > maxTools && <li>{agent.tools.length - maxTools} more</li>}
        {agent.agents.map(({ name, description }) => (
          <li key={name} title={description}>
            <Bot /> {name}
          </li>
        ))}
      </ul>
      <div class="prompts">
        {prompts.map(({ text, shows }) => (
          <button key={text} onClick={() => onAsk(text)}>
            <span>{titleOf(text)}</span>
            <small>{shows}</small>
            <ArrowUpRight />
          </button>
        ))}
      </div>
    </div>
  );
}
