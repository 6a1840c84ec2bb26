import * as z from 'zod/mini';
import type { Platform } from '../../sandbox/engine.ts';
import type { Login } from '../../store/login-file.ts';
import { parseJson } from '../../text/json.ts';

/** An agent's own sign-in to a subscription. */
export interface SignIn {
  /** Needs neither a terminal nor a browser. */
  command(platform: Platform): string[];
  variables: Record<string, string>;
  /** What the command leaves, below the agent's home. */
  resultFile: string;
  /** Given that file's JSON. Undefined if it has no subscription. */
  loginIn(result: unknown): Promise<NewLogin | undefined>;
}

export type NewLogin = Omit<Login, 'format' | 'obtainedAt'>;

const expirySchema = z.object({ exp: z.number() });

/** Undefined for a token that is not a JWT. The signature is for the service to check. */
export function claimsOf(token: string): unknown {
  return parseJson(Buffer.from(token.split('.')[1] ?? '', 'base64url').toString());
}

export function expiryOf(token: string): number | undefined {
  const claims = expirySchema.safeParse(claimsOf(token)).data;
  return claims && claims.exp * 1000;
}
