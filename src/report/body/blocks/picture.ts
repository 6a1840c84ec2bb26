import { posix } from 'node:path';
import { Parser } from 'htmlparser2';
import { UserError } from '../../../schema/user-error.ts';
import type { Need } from '../../stored.ts';
import type { Draft, Loaded } from '../draft.ts';
import { dataAddress, escaped } from '../html.ts';

const signatures = Object.entries({ png: /^\x89PNG/, jpeg: /^\xff\xd8\xff/, gif: /^GIF8/, webp: /^RIFF.{4}WEBP/s });
const loadingAttributes = ['src', 'href', 'xlink:href', 'data', 'poster'];

export function needOf({ job }: Draft, path: string, portion: Need['portion']): Need {
  if (/^([a-z][a-z+.-]*:|\/\/)/i.test(path))
    throw new UserError(`${path.slice(0, 100)} is not a file. The report works offline: save it, and give its path.`);
  return { path: posix.resolve(job.base, path), portion };
}

/** As an image, an SVG can run no script and load nothing. */
export function pictureElement(file: Loaded, description: string): string {
  const content = file.bytes();
  const start = content.toString('latin1', 0, 4_096);
  const isSvg = /<svg\s[^>]*xmlns=/.test(start);
  const type = signatures.find(([, signature]) => signature.test(start))?.[0] ?? (isSvg ? 'svg+xml' : undefined);
  if (!type)
    throw new UserError(`${file.path} is not a PNG, JPEG, GIF, WebP or standalone SVG picture. Save it as one.`);
  if (type === 'svg+xml') refuseOutsideResources(file.path, content.toString());
  return `<img src="${dataAddress(`image/${type}`, content)}" alt="${escaped(description)}">`;
}

/** The page's policy would block them, and the figure would show with a hole in it. */
export function refuseOutsideResources(path: string, markup: string): void {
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
