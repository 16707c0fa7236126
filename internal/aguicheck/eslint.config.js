import js from "@eslint/js";
import globals from "globals";

// Paths start at the repository's root. The TypeScript projects lint themselves.
export default [
  { ignores: ["web/", "integrations/", "examples/copilotkit/", "server/"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
];
