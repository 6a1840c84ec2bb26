const mark = '[credential]';
/** A shorter one, such as "none", is no secret and would garble the text. */
const shortest = 8;

export function masked(text: string, secret: string, label = mark): string {
  return secret.length < shortest ? text : text.replaceAll(secret, label);
}

/** Masks a stream. It keeps back only an end that could be the start of the secret; a call without a chunk lets that go. */
export function streamMask(secret: string, label = mark): (chunk?: Buffer) => Buffer {
  let pending = '';
  return (chunk) => {
    const text = masked(pending + (chunk?.toString('latin1') ?? ''), secret, label);
    let length = chunk && secret.length >= shortest ? Math.min(secret.length - 1, text.length) : 0;
    while (length > 0 && !secret.startsWith(text.slice(-length))) length--;
    pending = text.slice(text.length - length);
    return Buffer.from(text.slice(0, text.length - length), 'latin1');
  };
}
