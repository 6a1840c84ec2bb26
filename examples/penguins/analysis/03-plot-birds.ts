import { chartWidth, colourOf, dot, line, linearAxis, text, writeChart } from './lib/chart.ts';
import { centreOf } from './lib/statistics.ts';
import { readTable, type Slope } from './lib/tables.ts';

const birds = readTable('birds');
const fits = readTable('slopes').filter(({ kind }) => kind !== 'adjusted');
const frame = { left: 56, right: chartWidth - 20, top: 40, bottom: 390 };
const lengths = birds.map(({ length }) => length);
const depths = birds.map(({ depth }) => depth);
const x = linearAxis('Bill length (mm)', lengths, 5, [frame.left, frame.right]);
const y = linearAxis('Bill depth (mm)', depths, 2, [frame.bottom, frame.top]);

const points = birds.map(({ species, length, depth }) => dot(x.at(length), y.at(depth), 3.2, colourOf(species), 0.55));
const marks = [...points, ...fits.map(fittedLine), ...fits.map(legendEntry)];
writeChart('bills.svg', { height: 445, frame, x, y, marks });

function fittedLine(fit: Slope): string {
  const group = birds.filter(({ species }) => fit.kind === 'pooled' || species === fit.model);
  const centre = centreOf(group);
  const depthAt = (length: number): number => y.at(centre.depth + fit.slope * (length - centre.length));
  const own = group.map(({ length }) => length);
  const [from, to] = [Math.min(...own), Math.max(...own)];
  return line(x.at(from), depthAt(from), x.at(to), depthAt(to), colourOf(fit.model), strokeOf(fit));
}

function legendEntry(fit: Slope, index: number): string {
  const left = frame.left + 170 * index;
  return line(left, 18, left + 24, 18, colourOf(fit.model), strokeOf(fit)) + text(left + 30, 22, fit.model, 'start');
}

function strokeOf({ kind }: Slope): string {
  return `stroke-width="2.5"${kind === 'pooled' ? ' stroke-dasharray="7 4"' : ''}`;
}
