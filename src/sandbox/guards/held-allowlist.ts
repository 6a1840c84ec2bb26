import { existsSync, fstatSync, openSync, statSync } from 'node:fs';
import type { Allowlist } from '../../network/live-allowlist.ts';
import { liesIn } from '../../paths/place.ts';
import { realLocation } from '../../paths/real-location.ts';
import type { TaskSpec } from '../../schema/spec.ts';

/**
 * Once an editor has replaced an allowlist in a writable folder, the agent can write it. This attempt then reads it no
 * more, even if the user removes the note of exposed-allowlists.ts.
 */
export function heldAllowlist(allowlist: Allowlist, { isolation, folders }: TaskSpec): Allowlist {
  const file = isolation && realLocation(isolation.allowlist);
  if (!file || !existsSync(file) || !folders.some(({ source, writable }) => writable && liesIn(file, source)))
    return allowlist;
  // While it is open, no other file can get its number.
  const { ino } = fstatSync(openSync(file, 'r'));
  let isReplaced = false;
  let trusted = allowlist.entries();
  return {
    async entries(onBadEdit) {
      if (isReplaced) return trusted;
      const latest = await allowlist.entries(onBadEdit);
      if (statSync(file, { throwIfNoEntry: false })?.ino === ino) trusted = Promise.resolve(latest);
      else isReplaced = true;
      return trusted;
    },
  };
}
