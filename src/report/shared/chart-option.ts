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
export function chartOption(chart: ChartData, look: Look, width: number): EChartsOption {
  const hasLegend = chart.series.length > 1;
  const total = chart.series.reduce((sum, { x }) => sum + x.length, 0);
  const { isLying, nameWidth, legendHeight } = layoutOf(chart, width);
  const [x, y] = [axisOption('x', chart, look), axisOption('y', chart, look)];
  // ECharts takes a label to be as wide as its limit, and hides those that would then overlap.
  const limit = chart.x.categories && { width: nameWidth, lineHeight, overflow: isLying ? 'break' : 'truncate' };
  const names = { ...x.axisLabel, ...limit };
  const isStill = chart.type === 'bar' || chart.type === 'histogram';
  const { series: groups } = chart;
  return {
    animation: false,
    useUTC: true,
    textStyle: { fontFamily: 'system-ui, sans-serif', fontSize: 13, color: look.text },
    grid: {
      left: 8,
      right: 16,
      top: legendHeight + 16,
      bottom: 8,
      outerBoundsMode: 'same',
      outerBoundsContain: 'all',
    },
    legend: {
      show: hasLegend,
      itemGap: 10,
      top: 0,
      left: 0,
      textStyle: { color: look.text },
    },
    tooltip: {
      // Drawn on the canvas, so that no name from the data becomes HTML.
      renderMode: 'richText',
      confine: true,
      backgroundColor: look.paper,
      textStyle: { color: look.text },
      trigger: chart.type === 'scatter' ? 'item' : 'axis',
      // ECharts would write a year as 2,020.00.
      axisPointer: {
        label: { formatter: ({ value }) => (chart.x.categories ? String(value) : placeText(chart.x, Number(value))) },
      },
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
    xAxis: (isLying ? y : { ...x, axisLabel: names, splitLine: { show: false } }) as XAXisComponentOption,
    yAxis: (isLying
      ? { ...x, axisLabel: { ...names, interval: 0 }, name: '', inverse: true }
      : y) as YAXisComponentOption,
    series: groups.map((series, index) => {
      const rank = index - groups.slice(0, index).filter(({ isMuted }) => isMuted).length;
      const color = series.isMuted ? look.muted : look.colors[rank % look.colors.length];
      const points = pointsOf(chart, series, isLying);
      const marks = index === 0 ? (chart.marks ?? []) : [];
      const markLine = {
        silent: true,
        symbol: 'none',
        label: { show: false },
        lineStyle: { color: look.text },
        data: marks.map((xAxis) => ({ xAxis })),
      };
      return {
        name: series.name,
        color,
        ...points,
        markLine,
        ...seriesStyle(chart.type, rank, total, look),
      } as SeriesOption;
    }),
  };
}

/** One flat array, as the explorer would make 200,000 small ones at each move. */
function pointsOf({ type, x: { scale } }: ChartData, { x, y }: Series, isLying: boolean): object {
  if (type !== 'scatter' || scale === 'category')
    return { data: x.map((place, at) => (isLying ? [y[at], place] : [place, y[at]])) };
  const data = new Float64Array(2 * x.length);
  for (let at = 0; at < x.length; at++) {
    data[2 * at] = x[at] ?? 0;
    data[2 * at + 1] = y[at] ?? 0;
  }
  return { data, dimensions: ['x', 'y'] };
}

function seriesStyle(type: ChartData['type'], rank: number, total: number, look: Look): SeriesOption {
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
    case 'bar': {
      // When the colours have run out, they come again with stripes.
      const lap = Math.floor(rank / look.colors.length);
      const decal = { color: look.paper, dashArrayX: [1, 0], dashArrayY: [2, 4], rotation: lap === 1 ? 0.8 : -0.8 };
      return { type, barMaxWidth: 48, itemStyle: lap > 0 ? { decal } : {} };
    }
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

function axisOption(side: 'x' | 'y', chart: ChartData, look: Look): { axisLabel: object; [key: string]: unknown } {
  const { name, scale, categories } = chart[side];
  const startsAtZero = side === 'y' && (chart.type === 'bar' || chart.type === 'histogram');
  const isWhole = chart.series.every((series) => series[side].every((value) => Number.isInteger(value ?? 0)));
  // Years have none.
  const hasCommas = chart.series.some((series) => series[side].some((value) => Math.abs(value ?? 0) > 3_000));
  return {
    type: scale,
    data: categories,
    name,
    nameLocation: 'middle',
    nameGap: 30,
    nameTextStyle: { color: look.text },
    scale: !startsAtZero,
    // No year 2020.5, and no half a count.
    minInterval: scale === 'value' && isWhole ? 1 : undefined,
    // The least bar would have no length on an axis that starts at its value.
    ...(startsAtZero && scale === 'log' && { startValue: 10 ** (Math.ceil(Math.log10(leastOf(chart))) - 1) }),
    axisLine: { onZero: false, lineStyle: { color: look.muted } },
    axisLabel: {
      color: look.text,
      hideOverlap: true,
      ...((scale === 'value' || scale === 'log') && { formatter: (value: number) => tickText(value, hasCommas) }),
    },
    splitLine: { lineStyle: { color: look.rule } },
  };
}

function leastOf({ series }: ChartData): number {
  return Math.min(...series.flatMap(({ y }) => y.filter((value) => value !== null)));
}

function tickText(exact: number, hasCommas: boolean): string {
  const value = Number(exact.toPrecision(12));
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 1e10)) return value.toExponential();
  return hasCommas ? value.toLocaleString('en', { maximumFractionDigits: 12 }) : String(value);
}

function placeText({ scale, categories }: Axis, place: number): string {
  if (scale === 'time') return new Date(place).toISOString().replace(/(T00:00:00)?\.000Z/, '');
  return categories?.[place] ?? String(Number.isInteger(place) ? place : Number(place.toPrecision(7)));
}

function describePoint({ x, y, series: groups }: ChartData, series: Series | undefined, index: number): string {
  const lines = [
    series?.labels?.[index],
    groups.length > 1 && series?.name,
    `${x.name}: ${placeText(x, series?.x[index] ?? 0)}`,
    `${y.name}: ${placeText(y, series?.y[index] ?? 0)}`,
  ];
  return lines.filter(Boolean).join('\n');
}

export interface Layout {
  /** Long names read better beside bars that lie down. */
  isLying: boolean;
  /** The room for a category's name. */
  nameWidth: number;
  legendHeight: number;
  height: number;
}

/** A little over the mean of the charts' font, as the still picture is drawn where no text can be measured. */
const letterWidth = 7.2;
const lineHeight = 15;
const legendRow = 24;

/** A chart grows with its legend and its bars, so that paper has every name too. */
export function layoutOf({ type, x: { categories = [] }, series }: ChartData, width: number): Layout {
  const isLying = type === 'bar' && categories.join('').length > 40;
  const longest = Math.max(0, ...categories.map(({ length }) => length)) * letterWidth;
  const nameWidth = Math.ceil(isLying ? width * 0.42 : Math.min(longest * 1.5, 160));
  let [rows, used] = [0, Number.POSITIVE_INFINITY];
  for (const { name } of series.length > 1 ? series : []) {
    const item = 40 + name.length * letterWidth;
    [rows, used] = used + item > width ? [rows + 1, item] : [rows, used + item];
  }
  const legendHeight = rows * legendRow;
  const lines = Math.min(Math.ceil(longest / nameWidth), 6);
  const bars = isLying ? 70 + categories.length * Math.max(lines * lineHeight + 5, series.length * 7) : 0;
  const plot = Math.max(width / 1.8 - legendRow, 250, Math.min(bars, 8_000));
  return { isLying, nameWidth, legendHeight, height: Math.round(plot + Math.max(legendHeight, legendRow)) };
}
