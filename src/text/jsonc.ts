import { type ParseError, parse, printParseErrorCode, visit } from 'jsonc-parser';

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

/** For codeflower's own files. Of a key that is given twice, the first value would be dropped without a word. */
export function parseJsoncWithUniqueKeys(text: string): unknown {
  const value = parseJsonc(text);
  const seen = new Set<string>();
  visit(text, {
    onObjectProperty(key, _offset, _length, line, _column, pathOf) {
      const path = JSON.stringify([...pathOf(), key]);
      if (seen.has(path)) throw new SyntaxError(`${JSON.stringify(key)} is given twice, again in line ${line + 1}`);
      seen.add(path);
    },
  });
  return value;
}
