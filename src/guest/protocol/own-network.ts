import { readFileSync, readlinkSync } from 'node:fs';

export interface NetworkView {
  namespace: string;
  /** Whether there is any route but loopback's. */
  hasRoutes: boolean;
}

/** The network of the calling process, on Linux. */
export function ownNetwork(): NetworkView {
  const lines = (file: string): string[] => {
    try {
      return readFileSync(`/proc/self/net/${file}`, 'utf8').trim().split('\n');
    } catch {
      // A kernel without IPv6.
      return [];
    }
  };
  const routes = [...lines('route').slice(1), ...lines('ipv6_route')];
  return {
    namespace: readlinkSync('/proc/self/ns/net'),
    hasRoutes: routes.some((route) => route && !/(^|\s)lo(\s|$)/.test(route)),
  };
}
