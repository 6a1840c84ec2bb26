import * as z from 'zod/mini';
import { tokenSchema } from '../../store/login-file.ts';
import { parseJson } from '../../text/json.ts';
import { messageOf } from '../../text/user-error.ts';
import { type NewLogin, notSignedIn } from '../service.ts';
import { callService, expiryOf } from './oauth.ts';

const usualOrigin = 'https://chatgpt.com';
const unconstrained = 'NO_CONSTRAINT';
const accountsSchema = z.object({ accounts: z.array(z.looseObject({ id: z.string() })) });
const routingSchema = z.object({
  workspace_backend_origin: z.union([z.literal(unconstrained), z.url({ protocol: /^https$/ })]),
  account_routing_override: tokenSchema,
});

/** A workspace may be bound to a region. Like Codex, this asks where it is served, and sends nothing without an answer. */
export async function chatGptLogin(
  { accessToken, refreshToken }: Pick<NewLogin, 'accessToken' | 'refreshToken'>,
  account: string,
  moreHeaders: Record<string, string> = {},
): Promise<NewLogin> {
  const headers = { 'chatgpt-account-id': account, ...moreHeaders };
  const failure = (why: string): Error =>
    notSignedIn(`ChatGPT did not say where your workspace is served (${why}). Nothing was changed. Try again.`);
  const { status, text } = await callService(new URL('/backend-api/wham/accounts/check', usualOrigin), {
    ...headers,
    authorization: `Bearer ${accessToken}`,
  }).catch((error: unknown) => {
    throw failure(messageOf(error));
  });
  const entry = accountsSchema.safeParse(parseJson(text)).data?.accounts.find(({ id }) => id === account);
  const routing = routingSchema.safeParse(entry).data;
  if (!routing) throw failure(`status ${status}`);
  const { workspace_backend_origin: origin, account_routing_override: override } = routing;
  return {
    accessToken,
    refreshToken,
    expiresAt: expiryOf(accessToken),
    serviceUrl: new URL('/backend-api/codex', origin === unconstrained ? usualOrigin : origin).href,
    headers: { ...headers, ...(override !== unconstrained && { 'x-openai-account-routing-override': override }) },
    tokenUrl: 'https://auth.openai.com/oauth/token',
    tokenFields: { client_id: 'app_EMoamEEZ73f0CkXaXp7hrann' },
  };
}
