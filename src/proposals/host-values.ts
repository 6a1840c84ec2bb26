import { scryptSync } from 'node:crypto';
import { UserError } from '../text/user-error.ts';
import type { Proposal } from './read-proposal.ts';

/** What tells this process's values of these variables from another's. A slow hash, as one may be a password. */
export function fingerprintsOf(names: string[], proposalId: string): Record<string, string> {
  return Object.fromEntries(
    names.map((name) => [name, scryptSync(process.env[name] ?? '', `${proposalId} ${name}`, 16).toString('hex')]),
  );
}

/** The page's server may have the variables of another project's shell, which must not get into this work or pay for it. */
export function refuseOtherValues({ id, hostValues }: Proposal): void {
  const here = fingerprintsOf(Object.keys(hostValues), id);
  const others = Object.keys(here).filter((name) => here[name] !== hostValues[name]);
  if (others.length > 0)
    throw new UserError(
      `Proposal ${id} was made with another value of ${others.map((name) => `$${name}`).join(' and ')}. Propose it again.`,
    );
}
