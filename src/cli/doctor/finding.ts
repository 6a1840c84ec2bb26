import { messageOf } from '../../text/user-error.ts';

export interface Finding {
  check: string;
  /** Only `failed` keeps a task from starting. `untried` needs something that is not fetched yet. */
  level: 'ok' | 'note' | 'untried' | 'failed';
  /** Unless all is well, it ends with the cure. */
  text: string;
}

/** The errors of a task already name their cure, so they are shown as they are. */
export async function findingOf(
  check: string,
  work: () => Promise<string>,
  levelOfError: Finding['level'] = 'failed',
): Promise<Finding> {
  try {
    return { check, level: 'ok', text: await work() };
  } catch (error) {
    return { check, level: levelOfError, text: messageOf(error) };
  }
}

export function lineOf({ check, level, text }: Finding): string {
  return `${(level === 'failed' ? 'FAILED' : level).padEnd(8)}${check.padEnd(18)} ${text.replace(/\n\s*/g, `\n${' '.repeat(27)}`)}`;
}
