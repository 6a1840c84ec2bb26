import { parse, stringify } from 'smol-toml';
import { applySplice, lineEndOf, nest, type Span, type Syntax, withoutMark } from './syntax.ts';

const marker = '# Added by codeflower.';

/** The block has no end marker, as Codex puts its own new tables right behind the last one. */
export const tomlSyntax: Syntax = {
  blank: '',
  parse: (text) => parse(withoutMark(text), { integersAsBigInt: 'asNeeded' }),
  put(text, key, value) {
    const table = stringify(nest(key, value)).trimEnd();
    const present = tableSpan(text, key);
    const gap = text === '' ? '' : text.endsWith('\n') ? '\n' : '\n\n';
    const block = present ? table : `${gap}${marker}\n${table}\n`;
    const span = present ?? { start: text.length, end: text.length };
    return { ...span, inserted: block.replaceAll('\n', lineEndOf(text)) };
  },
  remove(text, key) {
    const span = tableSpan(text, key);
    if (!span) return text;
    const start = text.slice(0, span.start).search(new RegExp(`(${marker}\\r?\\n)?$`));
    return applySplice(text, { start, end: span.end, inserted: '' });
  },
};

/** The table and the subtables that follow it, without the comments above the next one. */
function tableSpan(text: string, key: string[]): Span | undefined {
  const path = key.map((name) => `\\s*["']?${name.replace(/\W/g, '\\$&')}["']?\\s*`).join('\\.');
  const own = new RegExp(`^\\s*\\[${path}[.\\]]`);
  const headers = [...withoutMark(text).matchAll(/(?<=^[ \t]*)\[.*/gm)];
  const first = headers.find(([line]) => own.test(line));
  if (!first) return undefined;
  const next = headers.find((header) => header.index > first.index && !own.test(header[0]));
  const lines = text.slice(first.index, next?.index).split('\n');
  const last = lines.findLastIndex((line) => !/^\s*(#|$)/.test(line));
  return {
    start: first.index,
    end:
      first.index +
      lines
        .slice(0, last + 1)
        .join('\n')
        .trimEnd().length,
  };
}
