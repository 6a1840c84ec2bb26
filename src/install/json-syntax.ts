import { createScanner, findNodeAtLocation, type Node, parseTree } from 'jsonc-parser';
import { parseJsonc } from '../text/jsonc.ts';
import { applySplice, lineEndOf, nest, type Splice, type Syntax, withoutMark } from './syntax.ts';

/** The library's own `modify` formats the neighbouring lines anew, and drops their comments. */
export const jsonSyntax: Syntax = {
  blank: '{}\n',
  parse: (text) => parseJsonc(withoutMark(text)) ?? {},
  put,
  remove(text, key) {
    const property = nodeAt(text, key)?.parent;
    if (!property) return text;
    const siblings = property.parent?.children ?? [];
    const previous = siblings[siblings.indexOf(property) - 1];
    const start = text.slice(0, property.offset).search(/(\r?\n[ \t]*)?$/);
    const cut = (from: string): string => applySplice(from, { start, end: endOf(property), inserted: '' });
    const shorter = withoutCommaAfter(text, property);
    return shorter === text && previous ? withoutCommaAfter(cut(text), previous) : cut(shorter);
  },
};

/** A new entry goes first, where it needs no comma on a line of the user's. */
function put(text: string, key: string[], value: object): Splice {
  const lineEnd = lineEndOf(text);
  const unit = /^[ \t]+(?=")/m.exec(text)?.[0] ?? '  ';
  const depth = key.findIndex((_, index) => !nodeAt(text, key.slice(0, index + 1)));
  const level = depth < 0 ? key.length : depth;
  const rendered = JSON.stringify(nest(key.slice(level), value), null, unit).replaceAll(
    '\n',
    lineEnd + unit.repeat(level),
  );
  const node = nodeAt(text, key.slice(0, level));
  if (!node) return { start: text.length, end: text.length, inserted: `${text && lineEnd}${rendered}${lineEnd}` };
  if (depth < 0) return { start: node.offset, end: endOf(node), inserted: rendered };
  const members = rendered.slice(1, -1);
  const inserted = node.children?.length ? `${members.trimEnd()},` : members;
  return { start: node.offset + 1, end: node.offset + 1, inserted };
}

function withoutCommaAfter(text: string, node: Node): string {
  const scanner = createScanner(text, true);
  scanner.setPosition(endOf(node));
  scanner.scan();
  const start = scanner.getTokenOffset();
  return text[start] === ',' ? applySplice(text, { start, end: start + 1, inserted: '' }) : text;
}

function nodeAt(text: string, key: string[]): Node | undefined {
  const tree = parseTree(withoutMark(text));
  return tree && findNodeAtLocation(tree, key);
}

function endOf(node: Node): number {
  return node.offset + node.length;
}
