import * as z from 'zod/mini';
import { type SecretSource, SignedOutError } from '../../network/secret-source.ts';
import { type Login, readLogin, tokenSchema, withLoginLease, writeLogin } from '../../store/login-file.ts';
import { parseJson } from '../../text/json.ts';
import { messageOf } from '../../text/user-error.ts';
import { callService, expiryOf } from './oauth.ts';

const longestLeadMs = 5 * 60_000;
const retryMs = 30_000;

const grantSchema = z.object({
  access_token: tokenSchema,
  refresh_token: z.nullish(tokenSchema),
  expires_in: z.catch(z.optional(z.number()), undefined),
});
/** Only these words of a refusal are shown, as the rest may quote the token. */
const finalRefusal = /invalid_grant|refresh_token_(expired|reused|invalidated)/i;

/**
 * A refresh token works once. So one task spends it, under the lease, and all others read what that one stored.
 * The file is read for each request, so a new sign-in, or a sign-out, reaches the tasks that are running.
 */
export function sharedLogin(file: string, cure: string): SecretSource {
  const closed = new AbortController();
  let renewal: Promise<void> | undefined;
  let failedAt = 0;

  const stored = (): Login => {
    const found = readLogin(file);
    if (!found) throw new SignedOutError(`the login in ${file} is gone. ${cure}`);
    return found;
  };
  const refreshUnlessReplaced = async (old: Login): Promise<void> => {
    const found = stored();
    if (found.obtainedAt !== old.obtainedAt || found.accessToken !== old.accessToken) return;
    closed.signal.throwIfAborted();
    // A full disk must show before the token is spent.
    writeLogin(file, found);
    writeLogin(file, await refreshLogin(found, cure));
  };
  const replace = (old: Login): Promise<void> => {
    renewal ??= withLoginLease(file, () => refreshUnlessReplaced(old), closed.signal)
      .catch((error: unknown) => {
        failedAt = Date.now();
        throw error instanceof SignedOutError ? error : new Error(`the login was not renewed: ${messageOf(error)}`);
      })
      .finally(() => {
        renewal = undefined;
      });
    return renewal;
  };

  return {
    async current() {
      const found = stored();
      if (hasExpired(found)) await replace(found);
      // The old token still works, so a failure costs nothing yet.
      else if (isDue(found) && Date.now() - failedAt > retryMs) await replace(found).catch(() => undefined);
      const { accessToken: token, headers } = isDue(found) ? stored() : found;
      return { token, sign: () => ({ ...headers, authorization: `Bearer ${token}` }) };
    },
    async renew(refused) {
      const found = stored();
      if (found.accessToken === refused) await replace(found);
      return stored().accessToken !== refused;
    },
    async close() {
      closed.abort();
      await renewal?.catch(() => undefined);
    },
  };
}

function hasExpired({ expiresAt = Number.POSITIVE_INFINITY }: Login): boolean {
  return Date.now() >= expiresAt;
}

function isDue({ obtainedAt, expiresAt = Number.POSITIVE_INFINITY }: Login): boolean {
  return Date.now() >= expiresAt - Math.min(longestLeadMs, Math.max(0, expiresAt - obtainedAt) / 2);
}

/** OAuth's refresh grant, in JSON as Claude Code and Codex send it. It spends the refresh token. */
async function refreshLogin(login: Login, cure: string): Promise<Login> {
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
