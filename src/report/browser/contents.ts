import { all } from './elements.ts';

/** Marks the section that is being read. */
export function followContents(): void {
  const links = all('nav a').map((link) => ({
    link,
    heading: document.getElementById(link.getAttribute('href')?.slice(1) ?? ''),
  }));
  const mark = (): void => {
    const current =
      links.findLast(({ heading }) => (heading?.getBoundingClientRect().top ?? Infinity) < innerHeight / 3) ?? links[0];
    for (const { link } of links) link.ariaCurrent = link === current?.link ? 'true' : null;
  };
  addEventListener('scroll', mark, { passive: true });
  mark();
  // A link may lead into something that is folded away.
  addEventListener('click', ({ target }) => {
    const id = (target as Element)
      .closest('a')
      ?.getAttribute('href')
      ?.match(/^#(.+)/)?.[1];
    if (id) document.getElementById(decodeURIComponent(id))?.dispatchEvent(new Event('reveal', { bubbles: true }));
  });
}
