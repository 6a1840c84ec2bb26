import { type Axis, chartWidth, colourOf, dot, line, linearAxis, writeChart } from './lib/chart.ts';
import { readTable } from './lib/tables.ts';

const slopes = readTable('slopes');
const rowHeight = 32;
const frame = { left: 180, right: chartWidth - 20, top: 10, bottom: 10 + rowHeight * slopes.length };
const limits = slopes.flatMap(({ low, high }) => [low, high]);
const x = linearAxis('Slope (mm of depth per mm of length)', [0, ...limits], 0.1, [frame.left, frame.right]);
const at = (row: number): number => frame.top + rowHeight * (row + 0.5);
const y: Axis = { title: '', at, ticks: slopes.map(({ model }, row) => ({ label: model, at: at(row) })) };

const intervals = slopes.flatMap(({ model, slope, low, high }, row) => [
  line(x.at(low), at(row), x.at(high), at(row), colourOf(model), 'stroke-width="2.5"'),
  dot(x.at(slope), at(row), 5, colourOf(model)),
]);
const zero = line(x.at(0), frame.top, x.at(0), frame.bottom, '#777777');
writeChart('slopes.svg', { height: frame.bottom + 55, frame, x, y, marks: [zero, ...intervals] });
