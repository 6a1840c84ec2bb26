import { createInterface, type Interface } from 'node:readline';
import { PassThrough, Writable } from 'node:stream';
import truncate from 'cli-truncate';
import { printable } from '../text/printable.ts';
import { takeKeyboard } from './keyboard.ts';
import { row, screenWidth } from './style.ts';

/** A paste arrives as many lines at once, and is meant as one text. */
const pasteMs = 30;
/** Ctrl+D would close readline. Ctrl+Z would suspend the supervisor, and leave the agent's commands running with no clock. */
const ignoredKeys = [0x04, 0x1a];

/** The line that the user types under the footer. readline edits it, and draws nothing. */
export class TypedLine {
  readonly #editor: Interface;

  constructor(onText: (text: string) => void, onKey: () => void) {
    const lines: string[] = [];
    const send = (): void => {
      const text = lines.splice(0).join('\n').trim();
      if (text) onText(text);
    };
    const input = new PassThrough().on('keypress', onKey);
    const output = new Writable({ write: (_chunk, _encoding, done) => done() });
    const release = takeKeyboard((keys) => input.write(keys.filter((key) => !ignoredKeys.includes(key))));
    this.#editor = createInterface({ input, output, terminal: true })
      .on('line', (line) => lines.push(line) === 1 && setTimeout(send, pasteMs))
      .on('SIGINT', () => process.kill(process.pid, 'SIGINT'))
      .on('close', release);
  }

  row(hint = 'Type a line to steer the agent. Ctrl+C wraps up.'): string {
    const { line, cursor } = this.#editor;
    if (!line) return row(`> ${hint}`, 'dim');
    const flat = (text: string): string => printable(text).replaceAll('\t', ' ');
    const before = truncate(flat(line.slice(0, cursor)), screenWidth() - 4, { position: 'start' });
    return row(`> ${before}▏${flat(line.slice(cursor))}`);
  }

  close(): void {
    this.#editor.close();
  }
}
