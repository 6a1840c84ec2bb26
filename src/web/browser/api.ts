import { proofHeader, type Session } from '../protocol.ts';

/** The server's own "no", with its reason. */
export class Refusal extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/** Storage belongs to one port, where a cookie would go to every server on this machine. */
const storageKey = 'codeflower-session';

export async function call<Reply>(name: string, body: object, signal?: AbortSignal): Promise<Reply> {
  const session: Session | null = JSON.parse(localStorage.getItem(storageKey) ?? 'null');
  const headers = { authorization: `Bearer ${session?.token}` };
  const response = await fetch(`/api/${name}`, { method: 'POST', headers, body: JSON.stringify(body), signal });
  if (name !== 'sign-in' && response.status === 401) throw new Refusal(401, 'This browser is not signed in.');
  if (name !== 'sign-in' && response.headers.get(proofHeader) !== session?.proof)
    throw new Error('Another program has this address now.');
  const reply = await response.json();
  if (!response.ok) throw new Refusal(response.status, reply.message);
  return reply;
}

export async function signIn(code: string): Promise<void> {
  localStorage.setItem(storageKey, JSON.stringify(await call<Session>('sign-in', { code })));
}
