import { isInside } from '../schema/paths.ts';
import type { Attempt } from './attempt.ts';
import { coversOf } from './covers.ts';
import { describeDanglingLinks } from './dangling-links.ts';

/** Tells the user what the agent will not find in the folders that they gave it. */
export async function noteMissingParts({ plan, record, signal }: Attempt): Promise<void> {
  const { folders } = plan.spec;
  const { hidden } = coversOf(plan);
  const contained = hidden.filter((path) => folders.some(({ source }) => path !== source && isInside(path, source)));
  const outermost = contained.filter((path) => !contained.some((other) => other !== path && isInside(path, other)));
  if (outermost.length > 0) record({ type: 'notice', text: `Hidden from the agent: ${outermost.join(', ')}` });
  for (const input of folders.filter(({ role }) => role === 'input')) {
    const text = await describeDanglingLinks(input, folders, hidden, signal);
    if (text && !signal.aborted) record({ type: 'notice', text });
  }
}
