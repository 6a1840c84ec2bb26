import type { ChartData } from '../../shared/chart-data.ts';
import { layoutOf } from '../../shared/chart-layout.ts';
import { chartOption, looks } from '../../shared/chart-option.ts';
import { dataAddress, escaped } from '../html.ts';

const pointLimit = 2_500;
const width = 720;

/** The chart as a picture, for print and for a reader without scripts. */
export async function stillChart(chart: ChartData): Promise<string> {
  const echarts = await import('echarts');
  const total = chart.series.reduce((sum, { x }) => sum + x.length, 0);
  const step = chart.type === 'scatter' ? Math.ceil(total / pointLimit) : 1;
  const thinned = <Item>(items: Item[]): Item[] => items.filter((_, index) => index % step === 0);
  const series = chart.series.map(({ x, y, ...rest }) => ({ ...rest, x: thinned(x), y: thinned(y) }));
  const { height } = layoutOf(chart, width);
  const drawing = echarts.init(null, null, { renderer: 'svg', ssr: true, width, height });
  drawing.setOption(chartOption({ ...chart, series }, looks.light, width));
  const picture = dataAddress('image/svg+xml', Buffer.from(drawing.renderToSVGString()));
  drawing.dispose();
  const description = `A ${chart.type} chart of ${chart.y.name} by ${chart.x.name}`;
  const note = step > 1 ? `<p class="note">This still picture shows one point in ${step}.</p>` : '';
  return `<img src="${picture}" width="${width}" height="${height}" alt="${escaped(description)}">${note}`;
}
