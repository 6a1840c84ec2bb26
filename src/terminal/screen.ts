import { isBackedUp } from './output.ts';

const [hideCursor, showCursor] = ['\x1b[?25l', '\x1b[?25h'];
const [wrapOff, wrapOn] = ['\x1b[?7l', '\x1b[?7h'];
const frameMs = 200;

/**
 * Lines that scroll, above a footer that stays. The cursor rests on the footer's first row, so erasing from there is
 * right however a resize has rewrapped it. Counting rows upwards, as log-update does, is not.
 */
export class Screen {
  readonly #footer: () => string[];
  readonly #ticker = setInterval(() => this.draw(), frameMs).unref();
  #pending = '';
  #drawn = '';
  #isDue = false;
  #isClosed = false;

  /** No row of the footer may be wider than the screen. */
  constructor(footer: () => string[]) {
    this.#footer = footer;
    process.stdout.on('resize', this.#redraw);
    process.on('exit', this.close);
  }

  /** The caller has made the text printable. */
  print(text: string): void {
    if (!isBackedUp()) this.#pending += `${text}\n`;
    if (this.#isClosed) this.#flush('');
    else this.draw();
  }

  /** Once for all that happens in one turn of the event loop. */
  draw(): void {
    if (this.#isDue) return;
    this.#isDue = true;
    setImmediate(() => {
      this.#isDue = false;
      if (this.#isClosed || isBackedUp()) return;
      const rows = this.#footer().slice(-Math.max(1, (process.stdout.rows || 24) - 1));
      const up = rows.length > 1 ? `\x1b[${rows.length - 1}A` : '';
      const frame = `${wrapOff}${rows.join('\n')}${wrapOn}${up}\r`;
      if (frame !== this.#drawn || this.#pending) this.#flush(hideCursor + frame);
      this.#drawn = frame;
    });
  }

  close = (): void => {
    if (this.#isClosed) return;
    this.#isClosed = true;
    clearInterval(this.#ticker);
    process.stdout.off('resize', this.#redraw);
    process.off('exit', this.close);
    this.#flush(showCursor);
  };

  #redraw = (): void => {
    this.#drawn = '';
    this.draw();
  };

  #flush(after: string): void {
    // tmux copies the screen into its history when it is erased from the top left corner, so the erasing starts beside it.
    process.stdout.write(`\r \x1b[J\r\x1b[K${this.#pending}${after}`);
    this.#pending = '';
  }
}
