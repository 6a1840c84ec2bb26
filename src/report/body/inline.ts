import { posix } from 'node:path';
import { unescape as percentDecoded } from 'node:querystring';
import type { Token } from 'markdown-it';
import { messageOf, UserError } from '../../text/user-error.ts';
import { outputLink } from '../output-link.ts';
import { needOf, pictureElement } from './blocks/picture.ts';
import { type Draft, noteProblem, type Place } from './draft.ts';
import { escaped } from './html.ts';

/** What was meant as markup, and would be shown as it was typed. */
const rawMarkup: [RegExp, (mark: string) => string][] = [
  [/\[\^(\w+|\w\w[\w-]+)\]/, (mark) => `the footnote ${mark} is not in this file. Add "${mark}: …"`],
  [
    /\]\((\.{0,2}\/|file:)[^()]{1,300}\)|!\[[^[\]]{0,2000}\]\([^()]{1,300}\)/,
    (mark) => `"${mark.slice(-100)}" is shown as text. Give a plain path, in <> if it has spaces`,
  ],
  [/<(img|iframe)\s[^<>]{0,300}\.(png|jpe?g|svg|html)\b/i, () => 'HTML is shown as text. Write ![caption](path)'],
  [
    /\{#(fig|tbl|sec|eq)[-:][^{}]{1,100}\}/,
    (mark) => `${mark} names nothing. Only a picture alone in its paragraph, or a block, has an ID. Move it`,
  ],
];

/** Follows up what running text refers to: figures, headings, files and footnotes. */
export function readInline(draft: Draft, { file, line: firstLine }: Place, tokens: Token[]): void {
  let line = firstLine;
  for (const token of tokens) {
    const place = { file, line };
    try {
      if (token.type.endsWith('break')) line++;
      else if (token.type === 'reference') readReference(draft, place, token);
      else if (token.type === 'link_open') readLink(draft, place, token);
      else if (token.type === 'image') readPicture(draft, place, token);
      else if (token.type === 'math_inline') renderMaths(draft, place, token);
      else if (token.type === 'text') refuseRawMarkup(token.content);
    } catch (error) {
      noteProblem(draft, place, error);
    }
  }
}

export function renderMaths(draft: Draft, place: Place, token: Token): void {
  const [source, displayMode] = [token.content, token.type === 'math_block'];
  const asText = (): Token => turnInto(token, `<code>${escaped(source)}</code>`);
  const run = async (): Promise<number> => {
    const { default: temml } = await import('temml');
    try {
      const maths = temml.renderToString(source, { displayMode, throwOnError: true, maxSize: [50, 800] });
      return turnInto(token, displayMode ? `<div class="scroll" tabindex="0">${maths}</div>` : maths).content.length;
    } catch (error) {
      throw new UserError(`the maths cannot be read: ${messageOf(error).trim()}. For a plain dollar sign, write \\$.`);
    }
  };
  draft.hasMaths = true;
  draft.steps.push({ place, run, onProblem: asText });
}

/** Makes a token stand for HTML of ours. */
export function turnInto(token: Token, html: string): Token {
  return Object.assign(token, { type: 'html_inline', content: html, children: null });
}

export function plainText(tokens: Token[]): string {
  return tokens
    .map(({ type, content }) => (type.endsWith('break') ? ' ' : type === 'html_inline' ? '' : content))
    .join('');
}

function readReference(draft: Draft, place: Place, token: Token): void {
  const id = token.content;
  turnInto(token, escaped(`@${id}`));
  later(draft, place, () => {
    const target = id.replace(/^(Fig|Tbl)-/, (prefix) => prefix.toLowerCase());
    const label = draft.targets.get(target);
    if (label === undefined)
      throw new UserError(`no figure or table has the ID ${id}. Give one that ID, or mend @${id}.`);
    turnInto(token, `<a class="reference" href="#${escaped(target)}">${escaped(label)}</a>`);
  });
}

function readLink(draft: Draft, place: Place, link: Token): void {
  const address = link.attrGet('href') ?? '';
  if (/^(https?:\/\/|ftp:\/\/|mailto:)/i.test(address)) return;
  const target = percentDecoded(address);
  if (address.startsWith('#')) {
    later(draft, place, () => {
      if (!draft.targets.has(target.slice(1))) throw new UserError(`no heading has the ID ${target}. Mend the link.`);
    });
    return;
  }
  link.attrs = null;
  const path = posix.resolve(draft.job.base, target);
  const way = outputLink(path, draft.job.outputs);
  if (!way) {
    throw new UserError(
      `the reader cannot open ${target}. Link to https://…, or to a file in ${draft.job.outputs[0]?.target} by its full path.`,
    );
  }
  link.attrSet('href', way.address);
  draft.steps.push({ place, need: { path, portion: 'none' }, run: () => 0 });
}

function readPicture(draft: Draft, place: Place, image: Token): void {
  const [address, description] = [image.attrGet('src') ?? '', plainText(image.children ?? [])];
  const asText = (): Token => turnInto(image, escaped(description));
  asText();
  draft.steps.push({
    place,
    need: needOf(draft, percentDecoded(address), 'whole'),
    run: (file) => turnInto(image, pictureElement(file, description)).content.length,
    onProblem: asText,
  });
}

function refuseRawMarkup(text: string): void {
  for (const [pattern, advice] of rawMarkup) {
    const [mark] = pattern.exec(text) ?? [];
    if (mark) throw new UserError(`${advice(mark)}, or put it in backticks.`);
  }
}

/** When all sections have been read. */
function later(draft: Draft, place: Place, check: () => void): void {
  draft.steps.push({
    place,
    run() {
      check();
      return 0;
    },
  });
}
