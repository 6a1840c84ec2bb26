import {
  type Document,
  isAlias,
  isCollection,
  isMap,
  isNode,
  isPair,
  isScalar,
  type Node,
  type Scalar,
  visit,
} from 'yaml';
import type * as z from 'zod/mini';

/** A place where YAML reads something else than the text that a person most likely meant. */
export interface Misreading {
  offset: number;
  problem: string;
  /** Whether the value takes the rest of its line and no more, so that the line can be shown mended. */
  isWholeLine: boolean;
  /** Whether `offset` is the first character of the value. */
  startsValue?: boolean;
  /** Whether `problem` says what to write, as quotes would not do. */
  hasCure?: boolean;
}

type Ancestors = readonly unknown[];

const standardTag = /^tag:yaml\.org,2002:(str|int|float|bool|null|map|seq)$/;
/** Their values are sentences, in which a # is seldom a comment. */
const proseKeys = ['goal', 'instructions', 'prompt', 'content'];
const commentProblem = 'YAML takes the # and all after it for a comment. For a comment, put it on a line of its own.';
const commaProblem = 'inside [ ] and { }, YAML ends a value at each comma. Between two values, put a space after it.';

/** The first tag, anchor, alias, comment or comma that takes a part of a value away. */
export function findLostText(document: Document, text: string): Misreading | undefined {
  const aliases = new Set<string>();
  visit(document, { Alias: (_, { source }) => void aliases.add(source) });
  let found: Misreading | undefined;
  visit(document, {
    Node(place, node, ancestors) {
      const problem = markProblem(node, ancestors, document, aliases);
      if (problem) found = misreadingAt(node, ancestors, text, problem);
      else if (isScalar(node) && node.type === 'PLAIN' && place !== 'key') found = cutOf(node, ancestors, text);
      return found && visit.BREAK;
    },
  });
  return found;
}

/** The first number, list, map or other value that stands where a schema wants text. */
export function findNonText(document: Document, text: string, issues: z.core.$ZodIssue[]): Misreading | undefined {
  for (const issue of issues) {
    const node = document.getIn(issue.path, true);
    if (issue.code !== 'invalid_type' || issue.expected !== 'string' || !isNode(node)) continue;
    if (isScalar(node) && node.source === '') continue;
    const kind = isScalar(node) ? `the value ${node.value}` : isMap(node) ? 'a map' : 'a list';
    const parent = document.getIn(issue.path.slice(0, -1), true);
    // A schema that gives an example wants text of a certain form.
    if (issue.message.includes('such as'))
      return { ...misreadingAt(node, [parent], text, `${issue.path.join('.')} ${issue.message}.`), hasCure: true };
    const problem = `${issue.path.join('.')} must be text, and YAML reads it as ${kind}.`;
    return { ...misreadingAt(node, [parent], text, problem), startsValue: true };
  }
  return undefined;
}

function markProblem(node: Node, ancestors: Ancestors, document: Document, aliases: Set<string>): string | undefined {
  if (isAlias(node)) {
    const source = node.resolve(document);
    const isReal = source !== undefined && !ancestors.includes(source);
    return isReal ? undefined : 'YAML takes a value that starts with * for an alias, and no anchor before it fits.';
  }
  if (node.tag && !standardTag.test(node.tag)) return 'YAML takes a leading ! for a tag, and drops it.';
  if (isScalar(node) && node.anchor && !aliases.has(node.anchor))
    return 'YAML takes a word that starts with & for an anchor, and drops it. No alias uses this one.';
  return undefined;
}

/** Whether a value without quotes ends before the text that was typed does. */
function cutOf(node: Scalar, ancestors: Ancestors, text: string): Misreading | undefined {
  const { source = '', range } = node;
  const after = text.slice(range?.[1]);
  const parent = ancestors.at(-1);
  const isProse = isPair(parent) && proseKeys.includes(String(parent.key));
  const hasOpenQuote = /["']/.test(source.replace(/"[^"]*"|'[^']*'/g, ''));
  // A comment has a space after its #. After a sentence it also follows a full stop, or two spaces.
  const isInSentence = isProse && /^ #/.test(after) && !/[.!?]$/.test(source);
  if (/^[ \t]*#\S/.test(after) || isInSentence || (!isProse && hasOpenQuote && /^[ \t]+#/.test(after)))
    return misreadingAt(node, ancestors, text, commentProblem);

  const nextLine = isProse && /^[ \t]*\n( *)#\S/.exec(after);
  if (nextLine && isNode(parent.key) && (nextLine[1] ?? '').length > columnOf(parent.key, text))
    return { offset: (range?.[1] ?? 0) + nextLine[0].length - 1, problem: commentProblem, isWholeLine: false };

  // `[a,b]` and `{a: 1,b: 2}` are meant as YAML reads them. `[sort -k1,2]` and `{a: x,y}` are not.
  const isSplit = isPair(parent) ? /^,[^\s:,}]+\s*[,}]/.test(after) : /[\s=]/.test(source) && /^,[^\s\]]/.test(after);
  return isSplit ? misreadingAt(node, ancestors, text, commaProblem) : undefined;
}

function misreadingAt({ range }: Node, ancestors: Ancestors, text: string, problem: string): Misreading {
  const [offset = 0, end = 0] = range ?? [];
  const isInBrackets = ancestors.some((ancestor) => isCollection(ancestor) && ancestor.flow);
  return { offset, problem, isWholeLine: !isInBrackets && !text.slice(offset, end).trimEnd().includes('\n') };
}

function columnOf({ range }: Node, text: string): number {
  const [offset = 0] = range ?? [];
  return offset - (text.lastIndexOf('\n', offset) + 1);
}
