import * as z from 'zod/mini';
import { tokenSchema } from '../../store/login-file.ts';
import { claimsOf, expiryOf, type SignIn } from '../login/sign-in.ts';
import { codexProgram } from './program.ts';

const authSchema = z.object({
  tokens: z.object({
    id_token: tokenSchema,
    access_token: tokenSchema,
    refresh_token: tokenSchema,
    account_id: z.nullish(tokenSchema),
  }),
});
const fedrampSchema = z.object({
  'https://api.openai.com/auth': z.object({ chatgpt_account_is_fedramp: z.literal(true) }),
});

export const codexSignIn: SignIn = {
  command: (platform) => [codexProgram(platform), 'login', '--device-auth', '-c', 'cli_auth_credentials_store="file"'],
  variables: {},
  resultFile: '.codex/auth.json',
  resultSchema: z.pipe(
    authSchema,
    z.transform(({ tokens }) => ({
      accessToken: tokens.access_token,
      refreshToken: tokens.refresh_token,
      expiresAt: expiryOf(tokens.access_token),
      serviceUrl: 'https://chatgpt.com/backend-api/codex',
      headers: {
        ...(tokens.account_id && { 'chatgpt-account-id': tokens.account_id }),
        ...(fedrampSchema.safeParse(claimsOf(tokens.id_token)).success && { 'x-openai-fedramp': 'true' }),
      },
      tokenUrl: 'https://auth.openai.com/oauth/token',
      tokenFields: { client_id: 'app_EMoamEEZ73f0CkXaXp7hrann' },
    })),
  ),
};
