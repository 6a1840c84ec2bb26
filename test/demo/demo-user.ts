import { join } from 'node:path';
import { newUser } from '../support/task.ts';

const command = join(import.meta.dirname, '..', '..', 'scripts', 'demo.mjs');

/** A user whose `codeflower(WORDS)` is `npm run demo -- WORDS`, with demo-results in their home. */
export function demoUser(steps = [], options = {}) {
  return newUser(steps, { ...options, command });
}
