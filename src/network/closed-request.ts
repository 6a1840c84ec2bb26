import { parseJson } from '../text/json.ts';

export class OutreachError extends Error {}

/** Tools that the agent runs itself, in the sandbox. Any other kind runs at the service, which has the internet. */
const ownTools =
  /^(custom|function|namespace|local_shell|apply_patch|tool_reference|tool_search(_tool_.*)?|(bash|text_editor|memory)_\d+)$/;
const outreachKeys =
  /^(mcp_servers|container|plugins|prompt|data_sources|search_parameters|enable_search|web_search.*)$/;
const addressKeys = /(^|_)ur[li]$|^fileuri$|^file_data$/;
/** A lab may well call its deployment "research-gpt". */
const searchingModels = /:online|(?<!re)search|deep.?research|sonar|compound/i;
/** Where a request holds the agent's own data, which the service only reads. */
const inertKeys = ['input_schema', 'parameters', 'schema'];

/**
 * For an isolated task: throws if a request asks the model's service to reach the network for it.
 * Returns the body written anew, so that the service cannot read a repeated key in another way than we did.
 */
export function closedRequest(body: Buffer): Buffer {
  const request = parseJson(body.toString());
  if (!isObject(request)) throw refusal('a request that is not a JSON object');
  for (const [key, value] of Object.entries(request)) {
    if (outreachKeys.test(key.toLowerCase()) && value !== null) throw refusal(`"${key}"`);
    if (/^models?$/i.test(key) && searchingModels.test(String(value))) throw refusal('a model that searches the web');
  }
  inspect(request, '');
  return Buffer.from(JSON.stringify(request));
}

/** It walks the whole conversation at each request, so it allocates little. */
function inspect(value: unknown, key: string): void {
  if (typeof value === 'string') {
    if (addressKeys.test(key) && isFetched(key, value)) throw refusal('content by URL');
  } else if (Array.isArray(value)) {
    for (const item of value) inspect(item, key);
  } else if (isObject(value)) {
    for (const spelling in value) {
      const name = spelling.toLowerCase();
      const field = value[spelling];
      if (name === 'type' && (key === 'tools' || key === 'tool')) refuseForeignTool(field);
      if (!inertKeys.includes(name) && !(name === 'input' && isToolCall(value))) inspect(field, name);
    }
  }
}

function refuseForeignTool(type: unknown): void {
  if (type !== null && (typeof type !== 'string' || !ownTools.test(type)))
    throw refusal(`the service's own tool ${JSON.stringify(type).slice(0, 100)}`);
}

function isToolCall(value: Record<string, unknown>): boolean {
  return value.type === 'tool_use' && Object.keys(value).filter((name) => name.toLowerCase() === 'type').length === 1;
}

function isFetched(key: string, text: string): boolean {
  return !/^data:/i.test(text) && (key !== 'file_data' || /^\s*[a-z][\w+.-]*:/i.test(text));
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function refusal(what: string): OutreachError {
  return new OutreachError(`This task's network is isolated, so the gateway refuses ${what}.`);
}
