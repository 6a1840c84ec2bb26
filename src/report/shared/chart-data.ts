import { bin, extent, ticks } from 'd3-array';

export const chartTypes = ['scatter', 'line', 'bar', 'histogram'] as const;

export interface Axis {
  name: string;
  scale: 'value' | 'log' | 'time' | 'category';
  /** For a category scale. Values are places in this list. */
  categories?: string[];
}

export interface Series {
  name: string;
  x: number[];
  /** Null is a gap in a line. */
  y: (number | null)[];
  labels?: string[] | undefined;
  /** It is the background to the others. */
  isMuted?: boolean;
}

/** A chart as the page holds it, whatever library draws it. */
export interface ChartData {
  type: (typeof chartTypes)[number];
  x: Axis;
  y: Axis;
  series: Series[];
  /** Places on x that get a line. */
  marks?: number[];
}

/** Counts each group in the same bins. A series has the bins' edges, and each count at its left edge. */
export function histogramOf(
  name: string,
  groups: (Pick<Series, 'name' | 'isMuted'> & { values: number[] })[],
  bins = 30,
): ChartData {
  const [low = 0, high = 0] = extent(groups.flatMap(({ values }) => extent(values.filter(isDrawable)) as number[]));
  const inner = low < high ? ticks(low, high, bins) : [];
  const [first = low, second = first + (high - low || 1)] = inner;
  const edges = [
    first - (second - first),
    ...(inner.length > 0 ? inner : [low]),
    (inner.at(-1) ?? low) + (second - first),
  ];
  if (edges[1] === low) edges.shift();
  const count = bin()
    .domain([edges[0] ?? low, edges.at(-1) ?? high])
    .thresholds(edges.slice(1, -1));
  const series = groups.map(({ values, ...rest }) => {
    const counts = count(values.filter(isDrawable)).map(({ length }) => length);
    return { ...rest, x: edges.map((edge) => Number(edge.toPrecision(12))), y: [...counts, 0] };
  });
  return { type: 'histogram', x: { name, scale: 'value' }, y: { name: 'count', scale: 'value' }, series };
}

/** JSON has no infinity, so the largest number stands for it. */
export function isDrawable(value: number | null | undefined): value is number {
  return typeof value === 'number' && Math.abs(value) < Number.MAX_VALUE;
}
