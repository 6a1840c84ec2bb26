import { userPath } from '../../paths/user-path.ts';
import type { TaskRequest } from '../../request/request.ts';
import { readText, readTextFile } from '../../text/text-file.ts';
import { UserError } from '../../text/user-error.ts';

export async function readRequest(words: string[], { prompt }: TaskRequest): Promise<string | undefined> {
  const [word, ...more] = words;
  if (more.length > 0)
    throw new UserError(
      `The task is ${words.length} arguments, the second "${more[0]}". Put it in quotes, and give each folder its own flag.`,
    );
  if (word !== undefined && prompt !== undefined)
    throw new UserError('Give the task as an argument or with --prompt, not both.');
  const file = prompt === '-' ? undefined : prompt;
  const source = file ? `--prompt ${file}` : (word ?? prompt) === '-' ? 'Standard input' : 'The task';
  const text = file
    ? await readTextFile(userPath(file), '--prompt')
    : (word ?? prompt) === '-'
      ? await readText(process.stdin, source)
      : word;
  if (text?.trim() === '') throw new UserError(`${source} is empty. Say in plain words what the agent should do.`);
  return text?.trim();
}
