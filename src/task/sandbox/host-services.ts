import type { Target } from '../../network/allowlist.ts';
import type { TaskPlan } from '../plan/plan.ts';

/** The MCP servers, proxies and base URLs that the user named. A sandbox on the open network reaches them even on this machine. */
export function configuredServices({ config, settings }: TaskPlan): Target[] {
  const servers = Object.values(config.mcp_servers ?? {}).flatMap((server) =>
    // A command is often only a bridge to a server, whose address it is given.
    server.type === 'http' ? [server.url] : [...server.args, ...Object.values(server.env)].filter(isWebAddress),
  );
  const inVariables = Object.entries(settings.variables)
    .filter(([name]) => /^(https?|ftp|all)_proxy$|_base_url$/i.test(name))
    .map(([name, value]) => value ?? process.env[name] ?? '')
    .map((value) => (value.includes('://') ? value : `http://${value}`));
  return [...servers, ...inVariables].flatMap((address) => {
    const url = URL.parse(address);
    if (!url) return [];
    const usualPort = { 'http:': 80, 'https:': 443 }[url.protocol] ?? 1080;
    return [{ host: url.hostname.replace(/^\[|\]$/g, ''), port: Number(url.port) || usualPort }];
  });
}

function isWebAddress(text: string): boolean {
  return /^https?:\/\//.test(text);
}
