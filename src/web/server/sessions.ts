import { randomBytes } from 'node:crypto';
import { digestOf } from '../../text/digest.ts';
import type { Session } from '../protocol.ts';

/** Who is signed in. It is in memory alone, so a token is worth nothing once the server has ended. */
export class Sessions {
  /** By digest, so that the time of a look-up tells nothing of a token. */
  readonly #sessions = new Map<string, Session>();
  readonly #reportFiles = new Map<string, string>();
  readonly #reportSecret = newSecret();

  open(): Session {
    const session = { token: newSecret(), proof: newSecret() };
    this.#sessions.set(digestOf(`Bearer ${session.token}`), session);
    return session;
  }

  find(authorization = ''): Session | undefined {
    return this.#sessions.get(digestOf(authorization));
  }

  /** A frame cannot send a token. Its address lets it read that one file, and nothing else. */
  reportPath(file: string): string {
    const path = `/report/${digestOf([this.#reportSecret, file])}`;
    this.#reportFiles.set(digestOf(path), file);
    return path;
  }

  reportFile(path: string): string | undefined {
    return this.#reportFiles.get(digestOf(path));
  }
}

function newSecret(): string {
  return randomBytes(24).toString('base64url');
}
