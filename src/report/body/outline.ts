import type { Draft, Place } from './draft.ts';

export interface OutlineItem extends Place {
  kind: 'heading' | 'prose' | 'block';
  depth?: number;
  words?: string;
}

const placeholder =
  /^\W*((todo|tbd|tba|fixme|lorem ipsum)\b.*|(xxx|wip|placeholder( text)?|pending|(work )?in progress|(results? )?(coming soon|to (come|follow)|pending|(go|goes) here)|(to|will) be (written|done|added|completed|determined|filled in)( later)?)\W*|)$/iu;

/** What a report lacks as a whole: a summary, or the content under a heading. */
export function outlineProblems(sections: { file: string; outline: OutlineItem[] }[]): Draft['problems'] {
  const items = sections.flatMap(({ outline }) => outline);
  const problems = sections.flatMap(({ file, outline }) =>
    outline.length === 0 ? { file, line: 1, text: 'the file is empty. Write it, or remove it.' } : [],
  );
  const startsPart = (index: number): boolean =>
    items[index]?.kind === 'heading' || items[index]?.file !== items[index - 1]?.file;
  for (const [index, { file, line, kind, depth = 0, words = '' }] of items.entries()) {
    const next = items[index + 1];
    if (kind === 'heading' && (!next || (next.depth ?? 7) <= depth))
      problems.push({ file, line, text: `nothing stands under "${words}". Write it, or remove the heading.` });
    const isAlone = startsPart(index) || items[index - 1]?.kind === 'heading';
    if (kind === 'prose' && isAlone && (!next || startsPart(index + 1)) && isPlaceholder(words))
      problems.push({ file, line, text: `"${words.slice(0, 60)}" is a placeholder. Write the section, or remove it.` });
  }
  const opening = items.find(({ kind }) => kind !== 'heading');
  if (opening && !items.some(({ file, kind }) => file === opening.file && kind === 'prose')) {
    const text = 'the report has no summary. Begin it with a paragraph on what you found, and how sure you are.';
    problems.push({ file: opening.file, line: opening.line, text });
  }
  return problems;
}

function isPlaceholder(words: string): boolean {
  // To \W, another alphabet's letters are punctuation.
  return placeholder.test(words.slice(0, 200).replace(/[^\P{L}a-zA-Z]/gu, 'x'));
}
