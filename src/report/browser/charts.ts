import { darkness, draw } from './draw.ts';
import { all, dataOf, element } from './elements.ts';
import { enliveExplorer } from './explorer.ts';

// Each is drawn when it comes near the window, so that the page opens at once.
const nearness = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (!isIntersecting) continue;
      nearness.unobserve(target);
      const block = target as HTMLElement;
      const redraw = block.matches('.explorer') ? enliveExplorer(block) : enliveChart(block);
      block.classList.add('drawn');
      redraw();
      darkness.addEventListener('change', redraw);
      redrawAtNewWidth(block, redraw);
    }
  },
  { rootMargin: '600px' },
);
for (const block of all('.chart, .explorer')) nearness.observe(block);

function enliveChart(block: HTMLElement): () => void {
  const area = element('div', { className: 'live area', role: 'img', ariaLabel: block.querySelector('img')?.alt });
  block.append(area);
  return () => draw(area, dataOf(block));
}

function redrawAtNewWidth(block: HTMLElement, redraw: () => void): void {
  let width = block.offsetWidth;
  new ResizeObserver(() => {
    if (block.offsetWidth === width) return;
    width = block.offsetWidth;
    // It changes the block's height, which an observer must not do at once.
    requestAnimationFrame(redraw);
  }).observe(block);
}
