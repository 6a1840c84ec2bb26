import { readFileSync } from 'node:fs';
import { supervisorVariable } from '../paths/sandbox-paths.ts';
import { messageOf } from '../text/user-error.ts';

/** The `codeflower` command inside the sandbox. It only carries words: the supervisor decides and answers. */
export async function agentCommand(command: string | undefined, words: string[]): Promise<void> {
  try {
    const address = process.env[supervisorVariable];
    if (!address) throw new Error(`$${supervisorVariable} is not set in this shell`);
    const given = words.length === 1 && words[0] === '-' ? [readFileSync(0, 'utf8')] : words;
    const response = await fetch(address, {
      method: 'POST',
      body: JSON.stringify({ command: command ?? 'help', words: given }),
    });
    (response.ok ? console.log : console.error)(await response.text());
    process.exit(response.ok ? 0 : 1);
  } catch (error) {
    console.error(`codeflower cannot reach the supervisor: ${messageOf(error)}`);
    process.exit(1);
  }
}
