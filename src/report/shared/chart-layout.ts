import type { ChartData } from './chart-data.ts';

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
export const lineHeight = 15;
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
