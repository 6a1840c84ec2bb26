import { posix } from 'node:path';
import MarkdownIt, { type Token } from 'markdown-it';
import { messageOf } from '../schema/user-error.ts';

/** The sandbox's files. Paths resolve there, so a link cannot lead to the host. */
export interface ReportSource {
  list(directory: string): Promise<string[]>;
  read(path: string, limit: number): Promise<Buffer>;
}

export interface ReportBody {
  html: string;
  problems: string[];
}

/** Parsing holds the supervisor up, and a table takes 500 times its size in memory. */
const limits = { sections: 500, markdownBytes: 300_000, totalBytes: 70 << 20 };
const imageTypes = new Map(
  Object.entries({ png: 'png', jpg: 'jpeg', jpeg: 'jpeg', svg: 'svg+xml', gif: 'gif', webp: 'webp' }),
);

/** Renders the agent's Markdown with its pictures inside. HTML in it stays text. */
export async function collectReport(source: ReportSource, directory: string): Promise<ReportBody> {
  const markdown = new MarkdownIt({ html: false });
  const problems: string[] = [];
  const sections: string[] = [];
  let room = limits.totalBytes;
  let markdownBytes = 0;
  let hasContent = false;
  const read = async (path: string, limit: number): Promise<Buffer> => {
    const content = await source.read(posix.resolve(directory, path), Math.min(limit, room));
    room -= content.length;
    return content;
  };

  const names = (await source.list(directory)).filter((name) => /^[^.].*\.md$/i.test(name)).sort(byName);
  if (names.length > limits.sections)
    problems.push(`There are ${names.length} Markdown files. Join them into at most ${limits.sections}.`);
  for (const name of names.slice(0, limits.sections)) {
    try {
      const content = await read(name, 4 << 20);
      markdownBytes += content.length;
      if (markdownBytes > limits.markdownBytes) {
        problems.push(
          `${name}: the Markdown is over 300 kB in all. Put long tables in the output folder, and show their first rows.`,
        );
        break;
      }
      const tokens = markdown.parse(new TextDecoder().decode(content), {});
      hasContent ||= tokens.some((token, index) => token.content.trim() && tokens[index - 1]?.type !== 'heading_open');
      for (const { image, line } of imagesIn(tokens)) {
        const path = markdown.normalizeLinkText(String(image.attrGet('src')));
        const address = await dataAddress(path, read).catch((error: unknown) => {
          problems.push(`${name}:${line}: the picture ${path.slice(0, 200)} cannot be included: ${messageOf(error)}`);
          return '';
        });
        image.attrSet('src', address);
      }
      sections.push(`<section>${markdown.renderer.render(tokens, markdown.options, {})}</section>`);
    } catch (error) {
      problems.push(`${name} cannot be read: ${messageOf(error)}`);
    }
  }
  if (!hasContent && markdownBytes <= limits.markdownBytes)
    problems.push(
      `The report is ${names.length > 0 ? 'empty' : 'missing'}. Write it as Markdown files in ${directory}.`,
    );
  return { html: sections.join('\n'), problems };
}

/** So that 2-data.md comes before 10-limits.md. */
function byName(a: string, b: string): number {
  const padded = (name: string): string => name.toLowerCase().replace(/\d+/g, (digits) => digits.padStart(12, '0'));
  return padded(a) < padded(b) ? -1 : 1;
}

function* imagesIn(tokens: Token[]): Generator<{ image: Token; line: number }> {
  let line = 1;
  for (const token of tokens) {
    if (token.map) line = token.map[0] + 1;
    for (const child of token.children ?? []) {
      if (child.type === 'image') yield { image: child, line };
      else if (child.type.endsWith('break')) line++;
    }
  }
}

async function dataAddress(path: string, read: (path: string, limit: number) => Promise<Buffer>): Promise<string> {
  if (path.startsWith('data:image/')) return path;
  if (/^([a-z]+:)?\/\//i.test(path)) throw new Error('it is not a file. Save it first.');
  const type = imageTypes.get(posix.extname(path).slice(1).toLowerCase());
  if (!type) throw new Error('it must be PNG, JPEG, SVG, GIF or WebP.');
  const content = await read(path, limits.totalBytes);
  if (content.length === 0) throw new Error('the file is empty.');
  return `data:image/${type};base64,${content.toString('base64')}`;
}
