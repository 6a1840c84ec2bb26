import * as z from 'zod/mini';
import { SignedOutError } from '../../network/secret-source.ts';
import { type Login, tokenSchema } from '../../store/login-file.ts';
import { parseJson } from '../../text/json.ts';
import { callService } from './call-service.ts';
import { expiryOf } from './sign-in.ts';

const grantSchema = z.object({
  access_token: tokenSchema,
  refresh_token: z.nullish(tokenSchema),
  expires_in: z.catch(z.optional(z.number()), undefined),
});
/** Only these words of a refusal are shown, as the rest may quote the token. */
const finalRefusal = /invalid_grant|refresh_token_(expired|reused|invalidated)/i;

/** OAuth's refresh grant, in JSON as Claude Code and Codex send it. It spends the refresh token. */
export async function refreshLogin(login: Login, cure: string): Promise<Login> {
  const url = new URL(login.tokenUrl);
  const fields = { ...login.tokenFields, grant_type: 'refresh_token', refresh_token: login.refreshToken };
  const { status, text } = await callService(url, {}, fields);
  const grant = grantSchema.safeParse(parseJson(text)).data;
  if (!grant) {
    const reason = finalRefusal.exec(text)?.[0] ?? (status === 401 ? 'status 401' : undefined);
    if (reason) throw new SignedOutError(`the login can no longer be renewed (${reason}). ${cure}`);
    throw new Error(`${url.host} answered with status ${status} and no token`);
  }
  const obtainedAt = Date.now();
  return {
    ...login,
    accessToken: grant.access_token,
    refreshToken: grant.refresh_token ?? login.refreshToken,
    obtainedAt,
    expiresAt: grant.expires_in ? obtainedAt + grant.expires_in * 1000 : expiryOf(grant.access_token),
  };
}
