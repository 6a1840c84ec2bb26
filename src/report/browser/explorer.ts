import { type Cutoff, type ExplorerData, explore } from '../shared/explorer-data.ts';
import { draw } from './draw.ts';
import { dataOf, element } from './elements.ts';
import { keyOf, recall, remember } from './memory.ts';

const sliderSteps = 500;

/** Adds the controls, and returns what draws the count and the charts. */
export function enliveExplorer(block: HTMLElement): () => void {
  const data = dataOf<ExplorerData>(block);
  const key = keyOf(block);
  for (const [index, cutoff] of data.cutoffs.entries()) cutoff.limit = recall<number[]>(key)?.[index] ?? cutoff.limit;
  const count = element('output', { className: 'count' });
  const areaOf = (ariaLabel: string): HTMLElement => element('div', { className: 'area', role: 'img', ariaLabel });
  const plot = data.plot && areaOf(`The rows that pass, by ${data.plot.axes.x.name} and ${data.plot.axes.y.name}`);
  const areas = data.cutoffs.map(({ name }) => areaOf(`A histogram of ${name}`));
  const redraw = (): void => {
    const { scatter, histograms, ...found } = explore(data);
    count.value = found.count;
    if (plot && scatter) draw(plot, scatter);
    for (const [index, histogram] of histograms.entries()) draw(areas[index] as HTMLElement, histogram, !plot);
  };
  let frame = 0;
  const onChange = (): void => {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(redraw);
  };
  const controls = data.cutoffs.map((cutoff, index) =>
    element('div', {}, ...controlsOf(cutoff, onChange), areas[index] ?? ''),
  );
  const onchange = (): void =>
    remember(
      key,
      data.cutoffs.map(({ limit }) => limit),
    );
  block.append(
    element(
      'div',
      { className: 'live', onchange },
      count,
      plot ?? '',
      element('div', { className: 'cutoffs' }, ...controls),
    ),
  );
  return redraw;
}

/** A slider to drag, and a field for the exact number. */
function controlsOf(cutoff: Cutoff, onChange: () => void): HTMLElement[] {
  const { name, comparison, range } = cutoff;
  const [toPlace, fromPlace] = range.isLog ? [Math.log, Math.exp] : [Number, Number];
  const [low, span] = [toPlace(range.low), toPlace(range.high) - toPlace(range.low)];
  const field = element('input', { type: 'number', step: 'any', value: String(cutoff.limit) });
  const slider = element('input', { type: 'range', max: String(sliderSteps), ariaLabel: `Cut-off for ${name}` });
  const set = (limit: number): void => {
    cutoff.limit = limit;
    slider.ariaValueText = String(limit);
    onChange();
  };
  const follow = (): void => {
    slider.value = String(((toPlace(cutoff.limit) - low) / span) * sliderSteps || 0);
  };
  slider.oninput = () => {
    const exact = fromPlace(low + (span * slider.valueAsNumber) / sliderSteps);
    const digits = range.isLog ? 2 : Math.ceil(Math.log10(Math.abs(exact) / span || 1)) + 2;
    field.value = String(Number(exact.toPrecision(Math.min(Math.max(digits, 2), 15))));
    set(field.valueAsNumber);
  };
  field.oninput = () => {
    if (Number.isFinite(field.valueAsNumber)) set(field.valueAsNumber);
    follow();
  };
  follow();
  return [element('label', {}, `${name} ${comparison.replace('<=', '≤').replace('>=', '≥')} `, field), slider];
}
