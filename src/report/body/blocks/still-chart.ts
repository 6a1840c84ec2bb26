import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { extent } from 'd3-array';
import { replaceFile } from '../../../store/atomic-file.ts';
import type { Axis, ChartData, Series } from '../../shared/chart-data.ts';
import { chartOption, layoutOf, looks } from '../../shared/chart-option.ts';
import type { Block, Draft, Loaded, Rendered } from '../draft.ts';
import { dataAddress, escaped } from '../html.ts';

const pointLimit = 2_500;
const width = 720;
const gridCells = 40;

/** The chart as a picture, for print and for a reader without scripts. */
export async function stillChart(chart: ChartData): Promise<string> {
  const echarts = await import('echarts');
  const total = chart.series.reduce((sum, { x }) => sum + x.length, 0);
  const step = chart.type === 'scatter' ? Math.ceil(total / pointLimit) : 1;
  const series = step > 1 ? chart.series.map((one) => thinned(chart, one, step)) : chart.series;
  const { height } = layoutOf(chart, width);
  const drawing = echarts.init(null, null, { renderer: 'svg', ssr: true, width, height });
  drawing.setOption(chartOption({ ...chart, series }, looks.light, width));
  const picture = dataAddress('image/svg+xml', Buffer.from(drawing.renderToSVGString()));
  drawing.dispose();
  const description = `A ${chart.type} chart of ${chart.y.name} by ${chart.x.name}`;
  const note = step > 1 ? `<p class="note">This still picture shows one point in ${step} where they crowd.</p>` : '';
  return `<img src="${picture}" width="${width}" height="${height}" alt="${escaped(description)}">${note}`;
}

/** Also keeps a point from each cell of a grid, as the rare ones are often the finding. */
function thinned(chart: ChartData, series: Series, step: number): Series {
  const [columns, rows] = [cellsOf(series.x, chart.x), cellsOf(series.y, chart.y)];
  const seen = new Set<number>();
  const isKept = columns.map((column, at) => {
    const { size } = seen;
    return seen.add(column * (gridCells + 1) + (rows[at] ?? 0)).size > size || at % step === 0;
  });
  return { ...series, x: series.x.filter((_, at) => isKept[at]), y: series.y.filter((_, at) => isKept[at]) };
}

function cellsOf(values: (number | null)[], { scale }: Axis): number[] {
  const places = values.map((value) => (scale === 'log' ? Math.log(value ?? 1) : (value ?? 0)));
  const [low = 0, high = 0] = extent(places);
  return places.map((place) => Math.floor(((place - low) / (high - low || 1)) * gridCells));
}

/** A chart is slow to draw, so it is kept for as long as its lines and its file stay the same. */
export function reusing(draft: Draft, lines: string, render: (file: Loaded) => Promise<Rendered>): Block['render'] {
  return async (file) => {
    const recipe = JSON.stringify([lines, file.copy, file.size, file.isWhole]);
    const name = createHash('sha256').update(recipe).digest('hex').slice(0, 32);
    const path = join(draft.job.directory, name);
    const isKept = draft.job.reusable?.includes(name) && existsSync(path);
    const rendered: Rendered = isKept ? JSON.parse(readFileSync(path, 'utf8')) : await render(file);
    if (!isKept) replaceFile(path, JSON.stringify(rendered));
    draft.charts.push(name);
    return rendered;
  };
}
