import { agentIds, agentOf } from '../agents/catalog.ts';
import type { Config } from '../config/config.ts';
import { bundleVariables } from '../network/authorities.ts';

const proxies = ['HTTP_PROXY', 'HTTPS_PROXY', 'ALL_PROXY', 'NO_PROXY'];
const machine = [
  ...['CONFIG', 'CACHE', 'AGENT', 'ENGINE', 'IMAGE', 'IMAGE_TAG'].map((name) => `CODEFLOWER_${name}`),
  ...['DOCKER_HOST', 'DOCKER_CONTEXT', 'DOCKER_CONFIG', 'CONTAINER_HOST', 'APPTAINER_CONFIGDIR', 'LD_LIBRARY_PATH'],
  ...['XDG_RUNTIME_DIR', 'XDG_CONFIG_HOME', 'DBUS_SESSION_BUS_ADDRESS', 'SLURM_CONF'],
  // For the web page.
  ...['BROWSER', 'DISPLAY', 'WAYLAND_DISPLAY', 'SSH_CONNECTION'],
  ...proxies.flatMap((name) => [name, name.toLowerCase()]),
];

/** The names that the server and its runs read, beyond HOME, PATH and the like, which every agent passes on. */
export function serverVariables(config: Config): string[] {
  const credentials = agentIds(config).flatMap((id) => {
    const settings = config.agents?.[id];
    const { service } = agentOf(id, config, settings?.model);
    const { keyVariables = [], urlVariable, cloud } = service ?? {};
    return [...keyVariables, urlVariable, ...(cloud?.hostVariables ?? []), settings?.api_key_env];
  });
  return [...new Set([...machine, ...bundleVariables, ...credentials.flatMap((name) => name ?? [])])].sort();
}
