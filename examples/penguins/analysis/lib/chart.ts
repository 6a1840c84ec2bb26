import { writeFileSync } from 'node:fs';

export interface Axis {
  title: string;
  ticks: { label: string; at: number }[];
  /** From a value to pixels. */
  at(value: number): number;
}

export interface Chart {
  height: number;
  x: Axis;
  y: Axis;
  /** The pixels that the plot covers. */
  frame: { left: number; right: number; top: number; bottom: number };
  marks: string[];
}

export const chartWidth = 720;

export function writeChart(file: string, { height, x, y, frame, marks }: Chart): void {
  const { left, right, top, bottom } = frame;
  const parts = [
    ...x.ticks.map(({ label, at }) => line(at, top, at, bottom, '#e4e4e4') + text(at, bottom + 18, label, 'middle')),
    ...y.ticks.map(({ label, at }) => line(left, at, right, at, '#e4e4e4') + text(left - 8, at + 4, label, 'end')),
    text((left + right) / 2, bottom + 42, x.title, 'middle'),
    `<g transform="rotate(-90)">${text(-(top + bottom) / 2, 18, y.title, 'middle')}</g>`,
    ...marks,
  ];
  const size = `width="${chartWidth}" height="${height}" viewBox="0 0 ${chartWidth} ${height}"`;
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="sans-serif" font-size="13">`;
  writeFileSync(file, `${svg}\n${parts.join('\n')}\n</svg>\n`);
  console.log(file);
}

/** Covers the values in whole steps, between two pixel positions. */
export function linearAxis(title: string, values: number[], step: number, [from, to]: [number, number]): Axis {
  const first = Math.floor(Math.min(...values) / step);
  const steps = Math.ceil(Math.max(...values) / step) - first;
  const at = (value: number): number => from + ((value / step - first) / steps) * (to - from);
  const ticks = Array.from({ length: steps + 1 }, (_, index) => (first + index) * step);
  return { title, at, ticks: ticks.map((value) => ({ label: value.toFixed(step < 1 ? 1 : 0), at: at(value) })) };
}

export function line(x1: number, y1: number, x2: number, y2: number, colour: string, style = ''): string {
  return `<line x1="${x1}" y1="${y1}" x2="${x2}" y2="${y2}" stroke="${colour}" ${style}/>`;
}

export function dot(x: number, y: number, radius: number, colour: string, opacity = 1): string {
  return `<circle cx="${x.toFixed(1)}" cy="${y.toFixed(1)}" r="${radius}" fill="${colour}" opacity="${opacity}"/>`;
}

export function text(x: number, y: number, content: string, anchor: 'start' | 'middle' | 'end'): string {
  return `<text x="${x}" y="${y}" text-anchor="${anchor}">${content}</text>`;
}

/** From the Okabe-Ito palette, for colour-blind readers. */
export function colourOf(species: string): string {
  return { Adelie: '#d55e00', Chinstrap: '#0072b2', Gentoo: '#009e73' }[species] ?? '#222222';
}
