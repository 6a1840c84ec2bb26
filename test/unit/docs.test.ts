import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { agentFaults } from '../faults/agent-faults.ts';
import { proofFaults } from '../faults/proof-faults.ts';
import { serviceFaults } from '../faults/service-faults.ts';

test('the page on faults has each row of the fault suite, with its outcome', () => {
  const page = readFileSync(new URL('../../docs/faults.md', import.meta.url), 'utf8');
  const documented = Object.fromEntries(
    [...page.matchAll(/^\| (.*?) +\| .* \| `(\w+)` +\|$/gm)].map((row) => row.slice(1)),
  );
  const tested = [...serviceFaults, ...agentFaults, ...proofFaults].map(({ name, outcome }) => [name, outcome]);
  expect(documented).toMatchObject(Object.fromEntries(tested));
});
