// biome-ignore-all lint/suspicious/noControlCharactersInRegex: these are what is sorted out
import type { ProcessExit, ProcessRequest, TerminalSize } from '../guest/protocol/channel.ts';
import type { Channel } from '../sandbox/channel.ts';
import { within } from '../streams/awake-timer.ts';
import { takeKeyboard } from './keyboard.ts';

/** What a program that was killed may have left on: mouse, paste and focus reports, key modes, margins, colours, a hidden cursor. */
const resetModes = [
  ...[1, 5, 9, 69, 1000, 1002, 1003, 1004, 1005, 1006, 1015, 1016, 2004, 2026, 2031, 2048].map(
    (mode) => `\x1b[?${mode}l`,
  ),
  // A locked keyboard, and insert mode.
  '\x1b[2l\x1b[4l',
  '\x1b[<99u\x1b[>4;0m\x1b>\x1b7\x1b[r\x1b8\x1b(B\x1b[m\x1b[0 q\x1b[?7h\x1b[?25h',
].join('');
const screenSwitch = /\x1b\[\?(?:\d*;)*(?:1049|1047|47)(?:;\d*)*([hl])/g;
const terminalVariables = ['COLORTERM', 'NO_COLOR'];

/** Gives this terminal to a program in the sandbox, until it or the sandbox ends. */
export async function lendTerminal(channel: Channel, request: ProcessRequest): Promise<ProcessExit> {
  const { stdout } = process;
  const size = (): TerminalSize => ({ columns: stdout.columns || 80, rows: stdout.rows || 24 });
  const passed = Object.entries(process.env).filter(([name]) => terminalVariables.includes(name));
  // An image seldom knows the user's own kind of terminal.
  const environment = { ...request.environment, ...Object.fromEntries(passed), TERM: 'xterm-256color' };
  const { stream, exited } = channel.spawn({ ...request, environment, terminal: size() });
  const resize = (): void => void channel.resizeTerminal(size()).catch(() => undefined);
  const filter = screenFilter();
  let isOnOtherScreen = false;
  const draw = (text: string): void => {
    const drawing = filter(text);
    for (const [, mode] of drawing.matchAll(screenSwitch)) isOnOtherScreen = mode === 'h';
    stdout.write(drawing);
  };
  const release = takeKeyboard((keys) => stream.writable && stream.write(keys));
  const restore = (): void => {
    stream.off('data', draw);
    stdout.off('resize', resize).write(`${isOnOtherScreen ? '\x1b[?1049l' : ''}${resetModes}\n`);
    process.off('exit', restore);
    release();
  };
  stream.setEncoding('utf8').on('data', draw);
  stdout.on('resize', resize);
  process.on('exit', restore);
  const drawn = new Promise((resolve) => stream.on('end', resolve).on('close', resolve));
  return exited.finally(() => within(1_000, drawn)).finally(restore);
}

/** A whole sequence, the start of one at the end of the text, or one control character. */
const control =
  /\x1b\[[0-?]*[ -/]*[@-~]|\x1b[\]P_^Xk][^\x07\x1b]*(?:\x07|\x1b\\)|(\x1b(?:\[[0-?]*[ -/]*|[\]P_^Xk][^\x07\x1b]*\x1b?|[ -/]*)$)|\x1b[ -/]*[0-~]|[\0-\x06\x0e-\x1f\x7f-\x9f]/g;
/** Drawing, modes, and questions about the cursor and the colours. Not windows (t), printers (i) or key definitions (p). */
const allowed =
  /^\x1b(?:\[[0-?]*[@A-MPSTXZ`a-hlmnq-su]|\[\d* q|\[\?\d+\$p|[78=>DEM]|\([0B]|\](?:10|11|4;\d+);\?(?:\x07|\x1b\\))$/;
const longestSequence = 100_000;

/**
 * Lets a program in the sandbox draw on the user's terminal, and no more. Other sequences read or set the clipboard,
 * set the title, or have the terminal open a file. Only whole sequences go out, so none can be built from parts.
 */
export function screenFilter(): (text: string) => string {
  let unfinishedBefore = '';
  return (text) => {
    const whole = unfinishedBefore + text;
    unfinishedBefore = '';
    return whole.replace(control, (sequence, unfinished: string | undefined) => {
      if (unfinished && unfinished.length < longestSequence) unfinishedBefore = unfinished;
      return allowed.test(sequence) ? sequence : '';
    });
  };
}
