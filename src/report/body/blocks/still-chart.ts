import type { ChartData } from '../../shared/chart-data.ts';
import { chartOption, looks } from '../../shared/chart-option.ts';
import { dataAddress, escaped } from '../html.ts';

const pointLimit = 2_500;

/** The chart as a picture, for print and for a reader without scripts. */
export async function stillChart(chart: ChartData): Promise<string> {
  const echarts = await import('echarts');
  const total = chart.series.reduce((sum, { x }) => sum + x.length, 0);
  const step = chart.type === 'scatter' ? Math.ceil(total / pointLimit) : 1;
  const thinned = <Item>(items: Item[]): Item[] => items.filter((_, index) => index % step === 0);
  const series = chart.series.map(({ x, y, ...rest }) => ({ ...rest, x: thinned(x), y: thinned(y) }));
  const drawing = echarts.init(null, null, { renderer: 'svg', ssr: true, width: 720, height: 400 });
  drawing.setOption(chartOption({ ...chart, series }, looks.light));
  const picture = dataAddress('image/svg+xml', Buffer.from(drawing.renderToSVGString()));
  drawing.dispose();
  const description = `A ${chart.type} chart of ${chart.y.name} by ${chart.x.name}`;
  const note = step > 1 ? `<p class="note">This still picture shows one point in ${step}.</p>` : '';
  return `<img src="${picture}" width="720" height="400" alt="${escaped(description)}">${note}`;
}
