import { extent } from 'd3-array';
import type { Delimited } from '../../../text/delimited.ts';
import { numberOf } from '../../shared/cells.ts';
import { type Axis, isDrawable } from '../../shared/chart-data.ts';
import { type Cutoff, type ExplorerData, explore } from '../../shared/explorer-data.ts';
import { type Block, BlockError, type Draft, type Loaded, type Rendered } from '../draft.ts';
import { dataElement, escaped } from '../html.ts';
import { reusing } from '../reuse.ts';
import { leftOutNotes } from './chart.ts';
import { numbersOf, pointLimit, readSample, textsOf } from './data-file.ts';
import { type Field, Fields, fileBlock, fileKeys } from './fields.ts';
import { stillChart } from './still-chart.ts';

const cutoffLimit = 6;

export function explorerBlock(draft: Draft, text: string): Block {
  const fields = new Fields(text, [...fileKeys, 'cutoff', 'x', 'y', 'label', 'x-label', 'y-label'], 'cutoff');
  fields.required('cutoff');
  const extra = fields.all('cutoff')[cutoffLimit];
  if (extra) throw new BlockError(`an explorer has at most ${cutoffLimit} cut-offs.`, extra.offset);
  draft.hasCharts = true;
  const axisOf = (axis: 'x' | 'y'): Axis => ({
    name: (fields.get(`${axis}-label`) ?? fields.required(axis)).value,
    scale: 'value',
  });
  const render = async (file: Loaded): Promise<Rendered> => {
    const { table, notes } = readSample(file, pointLimit);
    const label = fields.get('label');
    const plot = (fields.get('x') ?? fields.get('y')) && {
      axes: { x: axisOf('x'), y: axisOf('y') },
      x: storable(numbersOf(table, fields.required('x'))),
      y: storable(numbersOf(table, fields.required('y'))),
      labels: label && textsOf(table, label),
    };
    const data: ExplorerData = { cutoffs: fields.all('cutoff').map((field) => readCutoff(table, field)), plot };
    const { count, scatter, histograms } = explore(data);
    const rule = data.cutoffs.map(({ name, comparison, limit }) => `${name} ${comparison} ${limit}`).join(' and ');
    const pictures = await Promise.all((scatter ? [scatter] : histograms).map(stillChart));
    const leftOut = plot?.x.filter((x, row) => !isDrawable(x) || !isDrawable(plot.y[row])).length ?? 0;
    return {
      html: `<div class="explorer">${dataElement(data)}<div class="still"><p class="count">${escaped(`${count} ${rule}`)}</p>${pictures.join('')}</div></div>`,
      notes: [...notes, ...leftOutNotes(leftOut, 'row')],
    };
  };
  return { kind: 'Figure', ...fileBlock(draft, fields, 'sample'), render: reusing(draft, text, render) };
}

function readCutoff(table: Delimited, { value, offset }: Field): Cutoff {
  const [, column = '', comparison, text = ''] = /^(.+)([<>]=?)([^<>=]+)$/.exec(value) ?? [];
  const [name, limit] = [column.trim(), numberOf(text)];
  if (!Number.isFinite(limit))
    throw new BlockError('write a cut-off like "padj < 0.05" or "abs(change) >= 1".', offset);
  const values = numbersOf(table, { value: name, offset });
  const known = [...values.filter(isDrawable), limit];
  const [low = 0, high = 0] = extent(known);
  const [lowest = 0] = extent(known.filter((number) => number > 0));
  // Where a linear slider could not reach the limit's neighbourhood.
  const isLog = low >= 0 && limit > 0 && limit <= (high <= 1 ? high / 5 : high / 20) && lowest < limit / 10;
  const range = { low: isLog ? Math.max(lowest, limit / 1e10) : low, high, isLog };
  return { name, comparison: comparison as Cutoff['comparison'], limit, values: storable(values), range };
}

function storable(values: number[]): (number | null)[] {
  return values.map((value) =>
    Number.isNaN(value) ? null : Math.max(-Number.MAX_VALUE, Math.min(value, Number.MAX_VALUE)),
  );
}
