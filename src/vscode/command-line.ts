import { execFile } from 'node:child_process';
import { homedir } from 'node:os';
import { promisify } from 'node:util';
import { workspace } from 'vscode';
import * as z from 'zod/mini';
import { eventSchema, type TaskEvent } from '../schema/events.ts';
import { outcomeSchema } from '../schema/outcome.ts';
import { codeOf, messageOf } from '../text/user-error.ts';

export const taskLimit = 500;
const journalLimit = 8 << 20;

const listedSchema = z.object({
  id: z.string(),
  project: z.string(),
  projectDirectory: z.string(),
  directory: z.string(),
  title: z.string(),
  state: z.string(),
  outcome: z.optional(outcomeSchema),
  summary: z.optional(z.string()),
  updatedAt: z.optional(z.string()),
});
export type ListedTask = z.infer<typeof listedSchema>;

export async function listTasks(): Promise<ListedTask[]> {
  // A batch has no conversation of its own, and its rows are tasks.
  const words = ['list', '--json', '--only=task', '--only=run', `--limit=${taskLimit}`];
  return z.array(listedSchema).parse(JSON.parse(await call(words)));
}

/** All of a journal, or the end of a long one. */
export async function latestEvents(directory: string): Promise<TaskEvent[]> {
  const logs = ['logs', '--json', directory];
  const text = await call([...logs, '--all'], '', journalLimit).catch(() => call([...logs, '--tail=2000']));
  const lines = text.split('\n').filter(Boolean);
  // A command that is newer than the extension may print kinds of event that it does not know.
  return lines.flatMap((line) => eventSchema.safeParse(JSON.parse(line)).data ?? []);
}

/** Detached, so that it outlasts the window. */
export async function continueTask(directory: string, followUp: string): Promise<void> {
  await call(['task', '--continue', directory, '--detach', '--output-mode=json', ...(followUp ? ['-'] : [])], followUp);
}

export function program(): string {
  return workspace.getConfiguration('codeflower').get('command', 'codeflower');
}

/** From the home folder, so that the folder that is open has no say in what runs. */
async function call(words: string[], input = '', maxBuffer = 256 << 20): Promise<string> {
  const running = promisify(execFile)(program(), words, { cwd: homedir(), maxBuffer });
  running.child.stdin?.on('error', () => undefined).end(input);
  try {
    return (await running).stdout;
  } catch (error) {
    if (codeOf(error) === 'ENOENT')
      throw new Error(
        `"${program()}" was not found. Install codeflower, or give its path in the setting codeflower.command.`,
      );
    throw new Error((error as { stderr?: string }).stderr?.trim() || messageOf(error));
  }
}
