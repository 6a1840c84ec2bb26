import { LineCounter, parseDocument, type SchemaOptions, type YAMLError } from 'yaml';
import type * as z from 'zod/mini';
import { messageOf, UserError } from './user-error.ts';
import { findLostText, findNonText, type Misreading } from './yaml-misreadings.ts';

interface YamlOptions extends SchemaOptions {
  /** Says where text is expected, so that a number, list or map there is refused with its line. */
  shape?: z.ZodMiniType;
  /** An error then shows nothing of a value. */
  holdsSecrets?: boolean;
}

const layoutErrors: Partial<Record<YAMLError['code'], string>> = {
  DUPLICATE_KEY: 'this key is given twice. Keep one, or join their values.',
  MULTIPLE_DOCS: 'a second document begins here. Remove the "---" or "..." line, or split the file.',
  TAB_AS_INDENT: 'it is indented with a tab. Use spaces.',
};

/** Reads JSON too. What YAML would read as less than was typed is refused. */
export function parseYaml(typed: string, file: string, { shape, holdsSecrets, ...options }: YamlOptions = {}): unknown {
  // Text pasted from a web page often has no-break spaces.
  const text = typed.replaceAll('\u00a0', ' ');
  const lineCounter = new LineCounter();
  // Pretty errors would quote the line, and it may hold a key.
  const parsing = { ...options, prettyErrors: false, merge: true, stringKeys: true };
  const document = parseDocument(text, { ...parsing, lineCounter });
  const lines = text.split('\n');
  const refusal = (line: number, message: string): UserError => new UserError(`${file}, line ${line}: ${message}`);
  const cureWith = (mended: string | undefined): string =>
    `If it is text, put the whole value in single quotes${mended && !holdsSecrets ? `:\n${mended}` : '.'}`;
  const refuse = ({ offset, problem, isWholeLine, startsValue, hasCure }: Misreading): never => {
    const { line, col } = lineCounter.linePos(offset);
    const mended = isWholeLine ? quoted(lines[line - 1], startsValue ? col : undefined) : undefined;
    throw refusal(line, hasCure ? problem : `${problem} ${cureWith(mended)}`);
  };

  const [error] = document.errors.toSorted((a, b) => a.pos[0] - b.pos[0]);
  if (error) {
    const { line } = lineCounter.linePos(error.pos[0]);
    if (lines[line - 1]?.startsWith('```')) throw refusal(line, 'this is a Markdown fence. Remove it, and its twin.');
    const layoutError = layoutErrors[error.code];
    if (layoutError) throw refusal(line, layoutError);
    // What follows a colon in the library's message is quoted from the file.
    const [problem] = error.message.split(': ');
    // Some faults, such as a bracket that is left open, are noticed only on the next line.
    for (const suspect of [line - 1, line]) {
      const mended = quoted(lines[suspect - 1]);
      if (
        mended &&
        parseDocument(lines.with(suspect - 1, mended).join('\n'), parsing).errors.length < document.errors.length
      )
        throw refusal(suspect, `${problem}. ${cureWith(mended)}`);
    }
    throw refusal(line, `${problem}. Write each setting as "key: value", indented with spaces.`);
  }
  const lost = findLostText(document, text);
  if (lost) refuse(lost);
  let value: unknown;
  try {
    value = document.toJS();
  } catch (error) {
    throw new UserError(`${file}: ${messageOf(error)}. Write the values out, in place of "<<" and aliases.`);
  }
  const nonText = shape && findNonText(document, text, shape.safeParse(value).error?.issues ?? []);
  return nonText ? refuse(nonText) : value;
}

/** The line with its value in quotes. Without a column, the value is what follows its dash and its key. */
function quoted(line = '', column?: number): string | undefined {
  const start = column ? column - 1 : /^ *(?:(?:- +)?[\w.-]+: +|- +)/.exec(line)?.[0].length;
  if (!start) return undefined;
  return `${line.slice(0, start)}'${line.slice(start).trimEnd().replaceAll("'", "''")}'`;
}
