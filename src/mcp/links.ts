import { shellWord } from '../schema/wording.ts';
import type { CallContext } from './tool.ts';

/** For the user's own terminal, which may not have this server's flags or variables. */
export function terminalCommand({ flags, config }: CallContext, ...words: string[]): string {
  const named = (flags.config ?? process.env.CODEFLOWER_CONFIG) ? ['--config', config.directory] : [];
  return ['codeflower', ...words, ...named].map(shellWord).join(' ');
}

export async function linkTo(_id: string, _context: CallContext): Promise<string | undefined> {
  return undefined;
}
