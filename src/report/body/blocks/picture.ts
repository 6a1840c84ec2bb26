import { posix } from 'node:path';
import { Parser } from 'htmlparser2';
import { imageDimensionsFromData } from 'image-dimensions';
import { UserError } from '../../../text/user-error.ts';
import type { Need } from '../../stored.ts';
import type { Draft, Loaded } from '../draft.ts';
import { dataAddress, escaped } from '../html.ts';
import { isCutShort, svgMistake } from './broken-picture.ts';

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
