import * as z from 'zod/mini';
import { tokenSchema } from '../../store/login-file.ts';
import { chatGptLogin } from '../login/chatgpt.ts';
import { claimsOf, type SignIn } from '../login/sign-in.ts';
import { codexProgram } from './program.ts';

const authSchema = z.object({
  tokens: z.object({
    id_token: tokenSchema,
    access_token: tokenSchema,
    refresh_token: tokenSchema,
    account_id: tokenSchema,
  }),
});
const fedrampSchema = z.object({
  'https://api.openai.com/auth': z.object({ chatgpt_account_is_fedramp: z.literal(true) }),
});

export const codexSignIn: SignIn = {
  command: (platform) => [codexProgram(platform), 'login', '--device-auth', '-c', 'cli_auth_credentials_store="file"'],
  variables: {},
  resultFile: '.codex/auth.json',
  async loginIn(result) {
    const tokens = authSchema.safeParse(result).data?.tokens;
    if (!tokens) return undefined;
    const isFedramp = fedrampSchema.safeParse(claimsOf(tokens.id_token)).success;
    const { access_token: accessToken, refresh_token: refreshToken, account_id: account } = tokens;
    return chatGptLogin({ accessToken, refreshToken }, account, isFedramp ? { 'x-openai-fedramp': 'true' } : {});
  },
};
