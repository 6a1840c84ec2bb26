import { LineCounter, parseDocument, type SchemaOptions } from 'yaml';
import { UserError } from '../schema/user-error.ts';

/** Reads JSON too. */
export function parseYaml(text: string, file: string, options: SchemaOptions = {}): unknown {
  const lineCounter = new LineCounter();
  // Text pasted from a web page often has no-break spaces. Pretty errors would quote the line, and it may hold a key.
  const document = parseDocument(text.replaceAll('\u00a0', ' '), {
    ...options,
    lineCounter,
    prettyErrors: false,
    merge: true,
  });
  const [error] = document.errors;
  if (!error) return document.toJS();
  throw new UserError(
    `${file}, line ${lineCounter.linePos(error.pos[0]).line}: ${error.message}. Write each setting as "key: value", indented with spaces.`,
  );
}
