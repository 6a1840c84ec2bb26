import type GithubSlugger from 'github-slugger';
import type { Token } from 'markdown-it';
import { UserError } from '../../text/user-error.ts';
import { fencedBlock } from './blocks/fenced.ts';
import { figureBlocks } from './blocks/figure.ts';
import { type Block, type Draft, noteProblem, type Place } from './draft.ts';
import { escaped } from './html.ts';
import { plainText, readInline, renderMaths, turnInto } from './inline.ts';
import { layoutOf } from './markdown.ts';
import type { OutlineItem } from './outline.ts';

export interface Section {
  file: string;
  tokens: Token[];
  env: object;
  outline: OutlineItem[];
}

/** Parses one Markdown file. What needs another file, or the whole report, is left to the draft's steps. */
export function readSection(draft: Draft, file: string, text: string, env: object, slugger: GithubSlugger): Section {
  const tokens = draft.markdown.parse(text, env);
  const outline: OutlineItem[] = [];
  let line = 1;
  for (const [index, token] of tokens.entries()) {
    if (token.map) line = token.map[0] + 1;
    const place = { file, line };
    const opener = tokens[index - 1];
    const show = (makeBlocks: () => Block[]): void => {
      outline.push({ ...place, kind: 'block' });
      token.children = placeBlocks(draft, place, token, makeBlocks);
      token.type = 'inline';
    };
    const figures = opener?.type === 'paragraph_open' && figureBlocks(draft, token.children ?? []);
    if (token.type === 'fence' || token.type === 'code_block') {
      const { info, content } = token;
      show(() => [fencedBlock(draft, info, content)]);
    } else if (opener && figures) {
      for (const paragraph of [opener, tokens[index + 1] ?? opener]) paragraph.tag = 'div';
      if (figures.length > 1) opener.attrSet('class', 'columns');
      show(() => figures);
    } else if (token.type === 'inline') {
      const words = plainText(token.children ?? []);
      if (opener?.type === 'heading_open') outline.push(...readHeading(draft, place, opener, words, slugger));
      else outline.push({ ...place, kind: opener?.type === 'paragraph_open' ? 'prose' : 'block', words });
      readInline(draft, place, token.children ?? []);
    } else if (token.type === 'math_block') {
      outline.push({ ...place, kind: 'block' });
      renderMaths(draft, place, token);
    } else if (token.type === 'container_layout_open' && !layoutOf(token.info)) {
      noteProblem(
        draft,
        place,
        new UserError(`"::: ${token.info.trim()}" is no layout. Use "::: columns" or "::: tabs".`),
      );
    }
  }
  return { file, tokens, env, outline };
}

function readHeading(draft: Draft, place: Place, heading: Token, text: string, slugger: GithubSlugger): OutlineItem[] {
  const id = slugger.slug(text) || slugger.slug('section');
  const depth = Number(heading.tag.slice(1));
  heading.attrSet('id', id);
  draft.targets.set(id, text);
  // One inside a layout or a callout only names what it stands in.
  if (heading.level > 0) return [];
  if (depth === 1 && draft.title === undefined) draft.title = text.slice(0, 300);
  else if (depth <= 3) draft.contents.push({ id, text: text.slice(0, 100), isInner: depth === 3 });
  return [{ ...place, kind: 'heading', depth, words: text }];
}

/** Returns tokens that will hold the blocks' HTML. One that cannot be shown says why in its place. */
function placeBlocks(draft: Draft, place: Place, model: Token, makeBlocks: () => Block[]): Token[] {
  const html = (content: string): Token => turnInto(Object.create(model), content);
  const missing = (text: string): string => `<p class="missing">${escaped(text)}</p>`;
  try {
    return makeBlocks().flatMap((block) => {
      const content = html('');
      draft.steps.push({
        place,
        need: block.need,
        async run(file) {
          const { html, notes = [] } = await block.render(file);
          content.content = html + (notes.length > 0 ? `<p class="note">${escaped(notes.join(' '))}</p>` : '');
          return Buffer.byteLength(content.content);
        },
        onProblem: (text) => turnInto(content, missing(text)),
      });
      if (!block.kind) return content;
      const { id, label } = numberBlock(draft, place, block.kind, block.id);
      const caption = [html(`<figcaption><b>${label}.</b> `), ...(block.caption ?? []), html('</figcaption>')];
      readInline(draft, place, block.caption ?? []);
      const inside = block.kind === 'Table' ? [...caption, content] : [content, ...caption];
      return [html(`<figure id="${escaped(id)}">`), ...inside, html('</figure>\n')];
    });
  } catch (error) {
    return [html(missing(noteProblem(draft, place, error)))];
  }
}

function numberBlock(
  draft: Draft,
  place: Place,
  kind: 'Figure' | 'Table',
  given?: string,
): { id: string; label: string } {
  const number = ++draft.counts[kind];
  const prefix = kind === 'Table' ? 'tbl' : 'fig';
  const [id, label] = [given ?? `${kind}-${number}`, `${kind} ${number}`];
  if (given !== undefined && !new RegExp(`^${prefix}(-\\w+)+$`).test(id))
    noteProblem(
      draft,
      place,
      new UserError(`"${id}" is no ID for a ${kind.toLowerCase()}. Write one like ${prefix}-name.`),
    );
  if (draft.targets.has(id)) noteProblem(draft, place, new UserError(`the ID ${id} is taken. Choose another.`));
  else draft.targets.set(id, label);
  return { id, label };
}
