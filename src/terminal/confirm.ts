import { createInterface } from 'node:readline';
import { UserError } from '../text/user-error.ts';
import { hasKeyboard } from './presence.ts';

/** Whether a person typed `word`. Piped input does not count, so no script can answer by accident. */
export async function confirmByTyping(word: string): Promise<boolean> {
  if (!hasKeyboard()) throw new UserError(`A person has to confirm this by typing "${word}". Run it in a terminal.`);
  const prompt = `Type "${word}" to go on: `;
  const answers = createInterface({ input: process.stdin, output: process.stdout, prompt });
  answers.prompt();
  try {
    for await (const line of answers) return line.trim() === word;
    // After Ctrl+C or Ctrl+D, the cursor is still in the prompt's line.
    process.stdout.write('\n');
    return false;
  } finally {
    answers.close();
  }
}
