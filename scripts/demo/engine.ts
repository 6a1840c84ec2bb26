import { selectEngine } from '../../src/sandbox/select-engine.ts';
import { messageOf, UserError } from '../../src/text/user-error.ts';
import { installBubblewrap, isOnPath } from './install-bubblewrap.ts';

/** bubblewrap comes first, since it needs no image. It is installed if no engine works. */
export async function engineFlags(): Promise<string[]> {
  if (!(await problemWith('bubblewrap'))) return ['--engine', 'bubblewrap'];
  const problem = await problemWith('auto');
  if (!problem) {
    console.log(
      'bubblewrap does not work here, so another engine is used. Its first run builds an image, which is slow.',
    );
    return ['--engine', 'auto'];
  }
  if (process.platform !== 'linux') throw new UserError(`${problem}\nStart Docker Desktop, and run the demo again.`);
  if (isOnPath('bwrap')) throw new UserError(problem);
  await installBubblewrap();
  return ['--engine', 'bubblewrap'];
}

function problemWith(engine: 'bubblewrap' | 'auto'): Promise<string | undefined> {
  return selectEngine(engine, { kind: 'default' }, new AbortController().signal).then(() => undefined, messageOf);
}
