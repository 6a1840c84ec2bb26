export interface Span {
  start: number;
  end: number;
}

export interface Splice extends Span {
  inserted: string;
}

/** How to edit one kind of settings file as text. The caller parses each result, so an edit may be a guess. */
export interface Syntax {
  /** A file with no entry. */
  blank: string;
  parse(text: string): unknown;
  /** Adds the entry, or takes the place of the one that is there. */
  put(text: string, key: string[], value: object): Splice;
  remove(text: string, key: string[]): string;
}

export function nest(key: string[], value: object): object {
  return key.reduceRight((inner, name) => ({ [name]: inner }), value);
}

export function lineEndOf(text: string): string {
  return text.includes('\r\n') ? '\r\n' : '\n';
}

/** A space in place of a byte order mark keeps every offset. */
export function withoutMark(text: string): string {
  return text.replace(/^\ufeff/, ' ');
}

export function applySplice(text: string, { start, end, inserted }: Splice): string {
  return text.slice(0, start) + inserted + text.slice(end);
}
