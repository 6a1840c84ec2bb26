import { type ParseError, parse, printParseErrorCode } from 'jsonc-parser';

/** JSON as people write it, with comments and trailing commas. Undefined if the text holds no value. */
export function parseJsonc(text: string): unknown {
  const errors: ParseError[] = [];
  const value: unknown = parse(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  const [first] = errors;
  if (!first) return value;
  const problem = printParseErrorCode(first.error).replace(/\B(?=[A-Z])/g, ' ');
  const found = JSON.stringify(text.slice(first.offset, first.offset + Math.min(first.length, 30)));
  const line = text.slice(0, first.offset).split('\n').length;
  throw new SyntaxError(`${problem.toLowerCase()} in line ${line}, at ${first.length > 0 ? found : 'the end'}`);
}
