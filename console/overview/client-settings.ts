export interface ClientSettings {
  readonly label: string;
  /** The name by which `caretgate launch` knows it, if it does. */
  readonly launch?: string;
  readonly manual: readonly { readonly label: string; readonly text: string }[];
}

const KEY = "YOUR_GATEWAY_KEY";
const EXPORT_KEY = { label: "In your shell", text: `export CARETGATE_API_KEY=${KEY}` };

export function clientSettings(url: string, model: string): readonly ClientSettings[] {
  const quoted = JSON.stringify;
  const codex = `model = ${quoted(model)}
model_provider = "caretgate"

[model_providers.caretgate]
name = "Caretgate"
base_url = "${url}/v1"
env_key = "CARETGATE_API_KEY"
wire_api = "responses"`;

  const claude = `export ANTHROPIC_BASE_URL=${url}
export ANTHROPIC_AUTH_TOKEN=${KEY}
export ANTHROPIC_MODEL=${shellWord(model)}
export ANTHROPIC_DEFAULT_{HAIKU,SONNET,OPUS,FABLE}_MODEL=${shellWord(model)}
export ENABLE_TOOL_SEARCH=false
claude --settings '{"permissions":{"disableAutoMode":"disable"}}'`;

  const opencode = `{
  "model": ${quoted(`caretgate/${model}`)},
  "provider": {
    "caretgate": {
      "npm": "@ai-sdk/openai-compatible",
      "options": { "baseURL": "${url}/v1", "apiKey": "{env:CARETGATE_API_KEY}" },
      "models": { ${quoted(model)}: {} }
    }
  }
}`;

  const sdk = (prefix: string, base: string): ClientSettings["manual"] => [
    { label: "In your shell", text: `export ${prefix}_BASE_URL=${base}\nexport ${prefix}_API_KEY=${KEY}` },
  ];

  return [
    { label: "Codex", launch: "codex", manual: [{ label: "~/.codex/config.toml", text: codex }, EXPORT_KEY] },
    { label: "Claude Code", launch: "claude", manual: [{ label: "In bash or zsh", text: claude }] },
    { label: "opencode", launch: "opencode", manual: [{ label: "opencode.json", text: opencode }, EXPORT_KEY] },
    { label: "OpenAI SDKs", manual: sdk("OPENAI", `${url}/v1`) },
    { label: "Anthropic SDKs", manual: sdk("ANTHROPIC", url) },
  ];
}

export function shellWord(text: string): string {
  return /^[\w.:/-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
