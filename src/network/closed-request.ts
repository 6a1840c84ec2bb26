import { parseJson } from '../schema/json.ts';

export class OutreachError extends Error {}

/** Tools that the agent runs itself, in the sandbox. Any other kind runs at the service, which has the internet. */
const ownTools =
  /^(custom|function|namespace|local_shell|apply_patch|tool_search(_tool_.*)?|(bash|text_editor|memory)_\d+)$/;
const outreachKeys =
  /^(mcp_servers|container|plugins|prompt|data_sources|search_parameters|enable_search|web_search.*)$/;
const searchingModels = /:online|search|sonar|compound/i;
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

function inspect(value: unknown, key: string): void {
  if (typeof value === 'string' && isFetched(key, value)) throw refusal('content by URL');
  if (Array.isArray(value)) for (const item of value) inspect(item, key);
  if (!isObject(value)) return;
  const fields = Object.entries(value).map(([name, field]): [string, unknown] => [name.toLowerCase(), field]);
  const types = fields.flatMap(([name, field]) => (name === 'type' && field !== null ? String(field) : []));
  const foreign = /^tools?$/.test(key) && types.find((type) => !ownTools.test(type) && type !== 'tool_reference');
  if (foreign) throw refusal(`the service's own tool "${foreign.slice(0, 100)}"`);
  const isCall = types.length === 1 && types[0] === 'tool_use';
  for (const [name, field] of fields)
    if (!inertKeys.includes(name) && !(isCall && name === 'input')) inspect(field, name);
}

function isFetched(key: string, text: string): boolean {
  if (/^data:/i.test(text)) return false;
  return /(^|_)ur[li]$|^fileuri$/.test(key) || (key === 'file_data' && /^\s*[a-z][\w+.-]*:/i.test(text));
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function refusal(what: string): OutreachError {
  return new OutreachError(`This task's network is isolated, so the gateway refuses ${what}.`);
}
