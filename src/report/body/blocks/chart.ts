import { group, range } from 'd3-array';
import { columnIndex, type Delimited } from '../../../text/delimited.ts';
import { UserError } from '../../../text/user-error.ts';
import { formatCount } from '../../../text/wording.ts';
import { isMissing, numberOf } from '../../shared/cells.ts';
import {
  type Axis,
  type ChartData,
  chartTypes,
  histogramOf,
  isDrawable,
  type Series,
} from '../../shared/chart-data.ts';
import { type Block, BlockError, type Draft, type Loaded, type Rendered } from '../draft.ts';
import { dataElement } from '../html.ts';
import { reusing } from '../reuse.ts';
import { numbersOf, pointLimit, readSample, textsOf } from './data-file.ts';
import { type Field, Fields, fileBlock, fileKeys, listOf } from './fields.ts';
import { stillChart } from './still-chart.ts';

const keys = [...fileKeys, 'type', 'x', 'y', 'color', 'label', 'x-label', 'y-label', 'log', 'bins'] as const;
type ChartFields = Fields<(typeof keys)[number]>;
const limits = { series: 21, scatterSeries: 28, categories: 200 };
const isoDate = /^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?)?$/;
const isoMonth = /^\d{4}-(0[1-9]|1[0-2])$/;

export function chartBlock(draft: Draft, text: string): Block {
  const fields = new Fields(text, keys);
  const { value, offset } = fields.required('type');
  const type = chartTypes.find((name) => name === value.toLowerCase());
  if (!type) throw new BlockError(`"${value}" is no type of chart. Use ${chartTypes.join(', ')}.`, offset);
  draft.hasCharts = true;
  const render = async (file: Loaded): Promise<Rendered> => {
    const { chart, notes } = type === 'histogram' ? readHistogram(file, fields) : readChart(file, fields, type);
    if (!chart.series.some(({ y }) => y.some((value) => value !== null && (value > 0 || type !== 'histogram'))))
      throw new UserError(`${file.path} has no row that can be drawn.`);
    chart.x.name = fields.get('x-label')?.value ?? chart.x.name;
    chart.y.name = fields.get('y-label')?.value ?? chart.y.name;
    return {
      html: `<div class="chart">${dataElement(chart)}<div class="still">${await stillChart(chart)}</div></div>`,
      notes,
    };
  };
  return { kind: 'Figure', ...fileBlock(draft, fields, 'sample'), render: reusing(draft, text, render) };
}

export function leftOutNotes(count: number, what: string): string[] {
  return count > 0
    ? [`Not drawn: ${formatCount(count, what)} with a value that is missing, infinite or off a log scale.`]
    : [];
}

function readHistogram(file: Loaded, fields: ChartFields): { chart: ChartData; notes: string[] } {
  const { table, notes } = readSample(file, Number.POSITIVE_INFINITY);
  const x = fields.required('x');
  const log = fields.get('log');
  if (log) throw new BlockError(`a histogram has no log scale. Write "x: log10(${x.value})".`, log.offset);
  const values = numbersOf(table, x);
  const groups = groupsOf(table, fields.get('color')).map(([name, rows]) => ({
    name: name || 'count',
    values: rows.map((row) => values[row] ?? Number.NaN),
  }));
  return {
    chart: histogramOf(x.value, groups, fields.count('bins', 500)),
    notes: [...notes, ...leftOutNotes(values.filter((value) => !isDrawable(value)).length, 'row')],
  };
}

function readChart(file: Loaded, fields: ChartFields, type: ChartData['type']): { chart: ChartData; notes: string[] } {
  const [xField, yField, label] = [fields.required('x'), fields.required('y'), fields.get('label')];
  const isOneColumn = columnIndex(readSample(file, 0).table.columns, yField.value) !== undefined;
  const yFields = isOneColumn ? [yField] : listOf(yField);
  const { table, notes } = readSample(file, pointLimit / yFields.length);
  const log = fields.get('log');
  const logAxes = log ? listOf(log).flatMap(({ value }) => value.toLowerCase().split(/\s+|(?<=^x)(?=y$)/)) : [];
  if (log && logAxes.some((axis) => axis !== 'x' && axis !== 'y'))
    throw new BlockError('write "log: x", "log: y" or "log: x, y".', log.offset);
  const scaleOf = (axis: string): Axis['scale'] => (logAxes.includes(axis) ? 'log' : 'value');
  const { axis: x, values: xs } = readX(table, xField, type === 'bar' ? 'category' : scaleOf('x'));
  const y: Axis = { name: yField.value, scale: scaleOf('y') };
  const labels = label && textsOf(table, label);
  const fits = (value: number | undefined, { scale }: Axis): boolean =>
    isDrawable(value) && (scale !== 'log' || value > 0);
  let leftOut = 0;
  const groups = groupsOf(table, fields.get('color'), type === 'scatter' ? limits.scatterSeries : limits.series);
  const series = yFields.flatMap((field) => {
    const ys = numbersOf(table, field);
    return groups.map(([name, all]): Series => {
      const rows = all.filter((row) => fits(xs[row], x) && (type === 'line' || fits(ys[row], y)));
      leftOut += all.length - rows.filter((row) => fits(ys[row], y)).length;
      if (type === 'line') rows.sort((a, b) => (xs[a] ?? 0) - (xs[b] ?? 0));
      if (type === 'bar' && new Set(rows.map((row) => xs[row])).size < rows.length)
        throw new BlockError(
          `"${xField.value}" repeats. A bar chart takes one row for each bar: sum the rows up first.`,
          xField.offset,
        );
      return {
        name: [name, (yFields.length > 1 || !name) && field.value].filter(Boolean).join(', '),
        x: rows.map((row) => xs[row] ?? 0),
        y: rows.map((row) => (fits(ys[row], y) ? (ys[row] ?? null) : null)),
        labels: labels && rows.map((row) => labels[row] ?? ''),
      };
    });
  });
  return { chart: { type, x, y, series }, notes: [...notes, ...leftOutNotes(leftOut, 'point')] };
}

/** Dates, numbers, or else names in the file's order. */
function readX(table: Delimited, field: Field, scale: Axis['scale']): { axis: Axis; values: number[] } {
  const isColumn = !/[()|]/.test(field.value) || columnIndex(table.columns, field.value) !== undefined;
  const cells = isColumn ? textsOf(table, field).map((cell) => cell.trim()) : [];
  const present = cells.filter((cell) => !isMissing(cell));
  const name = field.value;
  if (scale !== 'category' && (present.length === 0 || present.some((cell) => !Number.isNaN(numberOf(cell)))))
    return { axis: { name, scale }, values: numbersOf(table, field) };
  if (scale !== 'category' && present.every((cell) => isoDate.test(cell) || isoMonth.test(cell))) {
    const inUtc = (cell: string): string => (/:\d\d(\.\d+)?$/.test(cell) && !/:.*[+-]/.test(cell) ? `${cell}Z` : cell);
    return { axis: { name, scale: 'time' }, values: cells.map((cell) => Date.parse(inUtc(cell))) };
  }
  const categories = [...new Set(isColumn ? cells : textsOf(table, field))];
  if (categories.length > limits.categories)
    throw new BlockError(
      `"${name}" has over ${limits.categories} names. Show fewer, or write dates as 2026-01-31.`,
      field.offset,
    );
  return { axis: { name, scale: 'category', categories }, values: cells.map((cell) => categories.indexOf(cell)) };
}

function groupsOf(table: Delimited, color: Field | undefined, most = limits.series): [name: string, rows: number[]][] {
  const names = color && textsOf(table, color);
  const groups = [...group(range(table.rows.length), (row) => (names ? names[row]?.trim() || 'NA' : ''))];
  if (color && groups.length > most)
    throw new BlockError(
      `"${color.value}" has over ${most} values, which no eye can tell apart. Group them.`,
      color.offset,
    );
  return groups;
}
