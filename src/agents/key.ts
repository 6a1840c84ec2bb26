import type { Secret, SecretSource } from '../network/secret-source.ts';
import { within } from '../streams/awake-timer.ts';

export interface Key extends Secret {
  /** A secret that signs requests and is never sent. */
  signingKey?: string;
}

/** Undefined for text that cannot stand in a header. */
export function plainKey(text: string): Key | undefined {
  return /^[!-~]+$/.test(text) ? { token: text } : undefined;
}

/** A key from a file or a command may be short-lived. Requests that are refused together share one new reading. */
export function rereadOnRefusal(first: Key, reread: () => Promise<Key | undefined>, patienceMs: number): SecretSource {
  let key = first;
  let reading: Promise<Key | undefined> | undefined;
  return {
    current: async () => key,
    async renew(refused) {
      if (refused !== key.token) return true;
      reading ??= within(patienceMs, reread()).catch(() => undefined);
      key = (await reading) ?? key;
      reading = undefined;
      return key.token !== refused;
    },
  };
}
