import { isInside } from '../../paths/is-inside.ts';
import { liesIn } from '../../paths/place.ts';
import { describeDanglingLinks } from '../../sandbox/dangling-links.ts';
import { guardsOf } from '../../sandbox/guards/guards.ts';
import type { Attempt } from '../supervisor/attempt.ts';

/** Tells the user what they would not expect of the folders that they gave the agent. */
export async function noteMissingParts({ plan, record, signal }: Attempt): Promise<void> {
  const { folders } = plan.spec;
  const { hidden } = guardsOf(plan);
  const contained = hidden.filter((path) => folders.some(({ source }) => path !== source && isInside(path, source)));
  const outermost = contained.filter((path) => !contained.some((other) => other !== path && isInside(path, other)));
  if (outermost.length > 0) record({ type: 'notice', text: `Hidden from the agent: ${outermost.join(', ')}` });
  if (plan.settings.onFinish && folders.some(({ source, writable }) => writable && liesIn(process.cwd(), source))) {
    const text = `--on-finish will run in ${process.cwd()}, which the agent can write. A program such as make or python -m would run its files there. To avoid that, begin the command with "cd / &&".`;
    record({ type: 'notice', text });
  }
  for (const input of folders.filter(({ role }) => role === 'input')) {
    const text = await describeDanglingLinks(input, folders, hidden, signal);
    if (text && !signal.aborted) record({ type: 'notice', text });
  }
}
