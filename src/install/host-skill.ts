import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { packageRoot } from '../paths/package-root.ts';

/** A skill for the user's own agent. These lie one folder deeper than those that every sandbox gets. */
export function hostSkill(name: string): string {
  return readFileSync(join(packageRoot, 'dist/guest/skills/host', name, 'SKILL.md'), 'utf8');
}
