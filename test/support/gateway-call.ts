/** A command for the agent's shell: it asks the gateway, with the placeholder in `variable`, for a web search. */
export function askForSearch(path, variable) {
  const body = `'{"tools": [{"type": "web_search"}]}'`;
  return `curl -s -H "Authorization: Bearer $${variable}" -d ${body} "\${CODEFLOWER_SUPERVISOR%/codeflower/*}${path}"`;
}
