import * as z from 'zod/mini';
import { sandboxPaths } from '../../paths/sandbox-paths.ts';
import { tokenSchema } from '../../store/login-file.ts';
import { parseJson } from '../../text/json.ts';
import { chatGptLogin } from '../login/chatgpt.ts';
import type { SignIn } from '../login/sign-in.ts';

const authSchema = z.object({
  openai: z.object({ access: tokenSchema, refresh: tokenSchema, accountId: tokenSchema }),
});
const requestSchema = z.looseObject({
  instructions: z.optional(z.never()),
  input: z.tuple([z.object({ role: z.enum(['developer', 'system']), content: z.string() })], z.unknown()),
});

export const opencodeSignIn: SignIn = {
  command: () => [
    ...[`${sandboxPaths.agent}/bin/opencode`, 'auth', 'login', '--pure'],
    ...['--provider', 'openai', '--method', 'ChatGPT Pro/Plus (headless)'],
  ],
  // With CI set, its spinner does not redraw a line that we cannot erase.
  variables: { OPENCODE_DISABLE_MODELS_FETCH: '1', OPENCODE_DISABLE_AUTOUPDATE: '1', CI: 'true' },
  resultFile: '.local/share/opencode/auth.json',
  async loginIn(result) {
    const found = authSchema.safeParse(result).data?.openai;
    return found && chatGptLogin({ accessToken: found.access, refreshToken: found.refresh }, found.accountId);
  },
};

/** Signed in by itself, OpenCode sends its prompt as `instructions`. But it would then go past the gateway. */
export function asSubscriber(body: Buffer): Buffer {
  const request = requestSchema.safeParse(parseJson(body.toString())).data;
  if (!request) return body;
  const [{ content }, ...input] = request.input;
  return Buffer.from(JSON.stringify({ ...request, instructions: content, input }));
}
