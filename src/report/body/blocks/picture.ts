import { posix } from 'node:path';
import { unescape as percentDecoded } from 'node:querystring';
import { Parser } from 'htmlparser2';
import { imageDimensionsFromData } from 'image-dimensions';
import type { Token } from 'markdown-it';
import { UserError } from '../../../text/user-error.ts';
import { formatBytes } from '../../../text/wording.ts';
import type { Need } from '../../stored.ts';
import type { Block, Draft, Loaded, Rendered } from '../draft.ts';
import { dataAddress, dataElement, escaped } from '../html.ts';
import { plainText } from '../inline.ts';

const shownTypes = ['png', 'jpeg', 'gif', 'webp'];
const loadingAttributes = ['src', 'href', 'xlink:href', 'data', 'poster'];

export function needOf({ job }: Draft, path: string, portion: Need['portion']): Need {
  if (/^([a-z][a-z+.-]*:|\/\/)/i.test(path))
    throw new UserError(`${path.slice(0, 100)} is not a file. The report works offline: save it, and give its path.`);
  return { path: posix.resolve(job.base, path), portion };
}

/** As an image, an SVG can run no script and load nothing. */
export function pictureElement(file: Loaded, description: string): string {
  const content = file.bytes();
  const picture = imageDimensionsFromData(content);
  const alt = `alt="${escaped(description)}"`;
  if (picture && isCutShort(picture.type, content)) throw new UserError(`${file.path} is cut short. Save it again.`);
  // With its size known, the browser can leave it until it comes near the window.
  if (picture && shownTypes.includes(picture.type))
    return `<img loading="lazy" width="${picture.width}" height="${picture.height}" src="${dataAddress(`image/${picture.type}`, content)}" ${alt}>`;
  if (!/<svg\s[^>]*xmlns=/.test(content.toString('latin1', 0, 4_096)))
    throw new UserError(`${file.path} is not a PNG, JPEG, GIF, WebP or standalone SVG picture. Save it as one.`);
  const svg = content.toString();
  const mistake = svgMistake(svg);
  if (mistake) throw new UserError(`${file.path} cannot be shown: ${mistake}.`);
  refuseOutsideResources(file.path, svg);
  return `<img src="${dataAddress('image/svg+xml', content)}" ${alt}>`;
}

/** The page's policy would block them, and the figure would show with a hole in it. */
function refuseOutsideResources(path: string, markup: string): void {
  const onopentag = (tag: string, attributes: Record<string, string>): void => {
    const loadsNothing = tag === 'a' || (tag === 'link' && !/stylesheet/i.test(attributes.rel ?? ''));
    const address = loadingAttributes
      .map((name) => attributes[name])
      .find((value) => value && !/^\s*(data:|#)/i.test(value));
    if (address && !loadsNothing) {
      throw new UserError(
        `${path} loads ${address.slice(0, 100)}. Save it self-contained (Plotly: include_plotlyjs=True; Bokeh: INLINE; htmlwidgets: selfcontained=TRUE).`,
      );
    }
  };
  new Parser({ onopentag }).end(markup);
}

const endMarks: Record<string, Buffer> = { png: Buffer.from('IEND'), jpeg: Buffer.from([0xff, 0xd9]) };
const skipped = /<!--.*?-->|<!\[CDATA\[.*?\]\]>|<\?.*?\?>|<!DOCTYPE[^[>]*(?:\[.*?\]\s*)?>/;
const tag = /<(\/?)([A-Za-z_][\w:.-]*)((?:\s+[\w:.-]+\s*=\s*(?:"[^"<]*"|'[^'<]*'))*)\s*(\/?)>/;
const bareAmpersand = /&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[\da-fA-F]+);)/;

/** As a program leaves it that was stopped, or that never closed its graphics device. */
function isCutShort(type: string, content: Buffer): boolean {
  const mark = endMarks[type];
  return mark !== undefined && content.lastIndexOf(mark) < 0;
}

/** A browser shows nothing of an SVG that is not well-formed XML. These are the ways in which scripts break one. */
function svgMistake(svg: string): string | undefined {
  // Illustrator declares entities of its own.
  const ampersand = svg.includes('<!ENTITY') ? /&(?![#\w.-]+;)/ : bareAmpersand;
  const pieces = new RegExp(`${skipped.source}|${tag.source}|(<|${ampersand.source})`, 'gs');
  const open: string[] = [];
  for (const { 1: closes, 2: name, 3: attributes = '', 4: isEmpty, 5: stray, index } of svg.matchAll(pieces)) {
    if (stray || ampersand.test(attributes) || (closes && open.pop() !== name))
      return `it is not XML at ${JSON.stringify(svg.slice(index, index + 40))}. Close each tag, and write &lt; and &amp; in text`;
    if (name && !closes && !isEmpty) open.push(name);
  }
  return open.length > 0 ? `it ends before </${open.at(-1)}>. Save it again` : undefined;
}

/** The figures of a paragraph that holds only pictures of files, each with an optional {#fig-name}. */
export function figureBlocks(draft: Draft, tokens: Token[]): Block[] | undefined {
  const figures: { image: Token; id?: string | undefined }[] = [];
  for (const token of tokens) {
    // Pandoc's other attributes, such as a width, are passed over.
    const isAttributes = /^\s*\{[^}]*\}\s*$/.test(token.content);
    const last = figures.at(-1);
    if (token.type === 'image' && !/^[a-z+.-]+:|^\/\//i.test(token.attrGet('src') ?? ''))
      figures.push({ image: token });
    else if (token.type === 'text' && last && isAttributes) last.id = /[{\s]#([^\s}]+)/.exec(token.content)?.[1];
    else if (!/^(text|softbreak|hardbreak)$/.test(token.type) || token.content.trim()) return undefined;
  }
  return figures.length > 0 ? figures.map(({ image, id }) => figureBlock(draft, image, id)) : undefined;
}

function figureBlock(draft: Draft, image: Token, id: string | undefined): Block {
  const need = needOf(draft, percentDecoded(image.attrGet('src') ?? ''), 'whole');
  const caption = image.children ?? [];
  const description = plainText(caption) || 'A figure';
  const isPage = /\.html?$/i.test(need.path);
  draft.hasFrames ||= isPage;
  const render = (file: Loaded): Rendered => ({ html: (isPage ? frameElement : pictureElement)(file, description) });
  return { kind: 'Figure', id, caption, need, render };
}

/** The page's script makes the frame, on a click. */
function frameElement(file: Loaded, description: string): string {
  const page = file.text();
  refuseOutsideResources(file.path, page);
  const size = formatBytes(file.size);
  return `<div class="frame" data-title="${escaped(description)}">${dataElement(page)}<button class="scripted">Run the interactive figure</button><p class="note">It is a program of the agent's (${size}), and runs in a sandbox, in a browser with scripts on.</p></div>`;
}
