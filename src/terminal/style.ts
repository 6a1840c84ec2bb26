import { styleText } from 'node:util';
import truncate from 'cli-truncate';
import { printable } from '../text/printable.ts';

export type Style = 'bold' | 'dim' | 'cyan' | 'green' | 'red' | 'yellow';

export function styled(style: Style | undefined, text: string): string {
  return style && !process.env.NO_COLOR ? styleText(style, text, { validateStream: false }) : text;
}

/** The last column stays empty, since terminals differ in what a character there does to the cursor. */
export function screenWidth(): number {
  return Math.max(10, (process.stdout.columns || 80) - 1);
}

/** Any text as one harmless row. */
export function row(text: string, style?: Style): string {
  const line = printable(text.slice(0, 1_000)).replace(/\s*[\n\t\u2028\u2029]\s*/g, ' ');
  return styled(style, truncate(line, screenWidth()));
}
