import type { EChartsOption, SeriesOption, XAXisComponentOption, YAXisComponentOption } from 'echarts';
import type { Axis, ChartData, Series } from './chart-data.ts';

export interface Look {
  text: string;
  rule: string;
  paper: string;
  muted: string;
  /** Okabe and Ito's colours, which most colour-blind readers can tell apart. */
  colors: string[];
}

const hues = ['#d55e00', '#009e73', '#e69f00', '#cc79a7', '#56b4e9'];
export const looks: Record<'light' | 'dark', Look> = {
  light: {
    text: '#4b5158',
    rule: '#e6e4df',
    paper: '#ffffff',
    muted: '#b4b8bd',
    colors: ['#0072b2', ...hues, '#222222'],
  },
  dark: {
    text: '#b4b9c0',
    rule: '#31363c',
    paper: '#22262b',
    muted: '#61676f',
    colors: ['#3d9bd6', ...hues, '#f0e442'],
  },
};

/** Shape and dash say what colour says, for print and for eyes that see few colours. */
const symbols = ['circle', 'triangle', 'rect', 'diamond'];
const dashes = ['solid', 'dashed', 'dotted'] as const;
const manyPoints = 3_000;

/** What ECharts draws, in the page and for the still picture alike. */
export function chartOption(chart: ChartData, look: Look): EChartsOption {
  const hasLegend = chart.series.length > 1;
  const total = chart.series.reduce((sum, { x }) => sum + x.length, 0);
  // Long names read better beside bars that lie down.
  const isLying = chart.type === 'bar' && (chart.x.categories ?? []).join('').length > 40;
  const [x, y] = [axisOption(chart.x, chart, look), axisOption(chart.y, chart, look)];
  const isStill = chart.type === 'bar' || chart.type === 'histogram';
  const { series: groups } = chart;
  return {
    animation: false,
    useUTC: true,
    textStyle: { fontFamily: 'system-ui, sans-serif', fontSize: 13, color: look.text },
    grid: {
      left: 8,
      right: 16,
      top: hasLegend ? 40 : 14,
      bottom: 8,
      outerBoundsMode: 'same',
      outerBoundsContain: 'all',
    },
    legend: {
      show: hasLegend,
      type: 'scroll',
      top: 0,
      left: 0,
      textStyle: { color: look.text },
      pageTextStyle: { color: look.text },
    },
    tooltip: {
      // Drawn on the canvas, so that no name from the data becomes HTML.
      renderMode: 'richText',
      confine: true,
      backgroundColor: look.paper,
      textStyle: { color: look.text },
      trigger: chart.type === 'scatter' ? 'item' : 'axis',
      formatter:
        chart.type === 'scatter'
          ? (point) =>
              Array.isArray(point) ? '' : describePoint(chart, groups[point.seriesIndex ?? 0], point.dataIndex)
          : undefined,
    },
    dataZoom: isStill
      ? []
      : [{ xAxisIndex: 0 }, { yAxisIndex: 0 }].map((axis) => ({
          type: 'inside',
          zoomOnMouseWheel: 'ctrl',
          filterMode: 'none',
          ...axis,
        })),
    xAxis: (isLying ? y : { ...x, splitLine: { show: false } }) as XAXisComponentOption,
    yAxis: (isLying ? { ...x, name: '', inverse: true } : y) as YAXisComponentOption,
    series: groups.map((series, index) => {
      const rank = index - groups.slice(0, index).filter(({ isMuted }) => isMuted).length;
      const color = series.isMuted ? look.muted : look.colors[rank % look.colors.length];
      const data = series.x.map((x, at) => (isLying ? [series.y[at], x] : [x, series.y[at]]));
      const marks = index === 0 ? (chart.marks ?? []) : [];
      const markLine = {
        silent: true,
        symbol: 'none',
        label: { show: false },
        lineStyle: { color: look.text },
        data: marks.map((xAxis) => ({ xAxis })),
      };
      return { name: series.name, color, data, markLine, ...seriesStyle(chart.type, rank, total) } as SeriesOption;
    }),
  };
}

function seriesStyle(type: ChartData['type'], rank: number, total: number): SeriesOption {
  const symbol = symbols[rank % symbols.length];
  const lineStyle = { width: 1.75, type: dashes[rank % dashes.length] };
  switch (type) {
    case 'scatter':
      return {
        type,
        symbol,
        symbolSize: total > manyPoints ? 3 : 7,
        itemStyle: { opacity: 0.75 },
        large: true,
        largeThreshold: manyPoints,
        progressive: 0,
      };
    case 'line':
      return { type, symbol, lineStyle, showSymbol: total <= 100, sampling: 'minmax' };
    case 'bar':
      return { type, barMaxWidth: 48 };
    case 'histogram':
      return {
        type: 'line',
        step: 'end',
        symbol: 'none',
        lineStyle: { ...lineStyle, width: 1.25 },
        areaStyle: { opacity: 0.35 },
      };
  }
}

function axisOption({ name, scale, categories }: Axis, { type, y }: ChartData, look: Look): object {
  const startsAtZero = type === 'bar' || (type === 'histogram' && name === y.name);
  const formatter = (value: number): string =>
    value !== 0 && Math.abs(Math.log10(Math.abs(value))) > 5
      ? value.toExponential()
      : String(Number(value.toPrecision(10)));
  return {
    type: scale,
    data: categories,
    name,
    nameLocation: 'middle',
    nameGap: 30,
    nameTextStyle: { color: look.text },
    scale: !startsAtZero,
    axisLine: { onZero: false, lineStyle: { color: look.muted } },
    axisLabel: {
      color: look.text,
      hideOverlap: true,
      width: 160,
      overflow: 'truncate',
      ...((scale === 'value' || scale === 'log') && { formatter }),
    },
    splitLine: { lineStyle: { color: look.rule } },
  };
}

function describePoint({ x, y, series: groups }: ChartData, series: Series | undefined, index: number): string {
  const place = series?.x[index] ?? 0;
  const short = (value: number): number => (Number.isInteger(value) ? value : Number(value.toPrecision(5)));
  const shownX =
    x.categories?.[place] ??
    (x.scale === 'time' ? new Date(place).toISOString().replace(/(T00:00:00)?\.000Z/, '') : short(place));
  const lines = [
    series?.labels?.[index],
    groups.length > 1 && series?.name,
    `${x.name}: ${shownX}`,
    `${y.name}: ${short(series?.y[index] ?? 0)}`,
  ];
  return lines.filter(Boolean).join('\n');
}
