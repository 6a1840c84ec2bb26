import { printError } from '../terminal/output.ts';
import { messageOf } from '../text/user-error.ts';
import { shellWord } from '../text/wording.ts';
import { pageLink } from '../web/open-page.ts';
import type { CallContext } from './tool.ts';

/** For the user's own terminal, which may not have this server's flags or variables. */
export function terminalCommand({ flags, config }: CallContext, ...words: string[]): string {
  const named = (flags.config ?? process.env.CODEFLOWER_CONFIG) ? ['--config', config.directory] : [];
  return ['codeflower', ...words, ...named].map(shellWord).join(' ');
}

/** The page is one way of three, so a server that cannot start costs only the link. */
export function linkTo({ directory }: { directory: string }, { config }: CallContext): Promise<string | undefined> {
  return pageLink(directory, config).catch((error: unknown) => {
    printError(`There is no page: ${messageOf(error)}`);
    return undefined;
  });
}
