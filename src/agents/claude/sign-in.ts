import * as z from 'zod/mini';
import { sandboxPaths } from '../../paths/sandbox-paths.ts';
import { tokenSchema } from '../../store/login-file.ts';
import type { SignIn } from '../login/sign-in.ts';

const credentialsSchema = z.object({
  claudeAiOauth: z.object({
    accessToken: tokenSchema,
    refreshToken: tokenSchema,
    expiresAt: z.number(),
    scopes: z.array(z.string()),
  }),
});

export const claudeSignIn: SignIn = {
  command: () => [`${sandboxPaths.agent}/claude`, 'auth', 'login', '--claudeai'],
  // A browser in the image would be of no use. It prints the address too.
  variables: { BROWSER: 'true', CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1' },
  resultFile: '.claude/.credentials.json',
  async loginIn(result) {
    const found = credentialsSchema.safeParse(result).data?.claudeAiOauth;
    if (!found) return undefined;
    const { scopes, ...tokens } = found;
    return {
      ...tokens,
      serviceUrl: 'https://api.anthropic.com',
      headers: {},
      tokenUrl: 'https://platform.claude.com/v1/oauth/token',
      tokenFields: { client_id: '9d1c250a-e61b-44d9-88ed-5944d1962f5e', scope: scopes.join(' ') },
    };
  },
};
