import wrap from 'wrap-ansi';
import type { Measure } from '../sandbox/engine.ts';
import type { TaskEvent } from '../schema/events.ts';
import type { TaskState } from '../schema/task-state.ts';
import { printable } from '../text/printable.ts';
import { messageOf } from '../text/user-error.ts';
import { rawLines } from '../work/event-lines.ts';
import { Bars } from './bars.ts';
import { Footer } from './footer.ts';
import { hasKeyboard } from './keyboard.ts';
import { Screen } from './screen.ts';
import { type Style, screenWidth, styled } from './style.ts';
import { TypedLine } from './typed-line.ts';

export interface View {
  show(event: TaskEvent, state: TaskState): void;
  measure?: Measure;
  close?(): void;
}

export interface Followed {
  clock(): { startedAt: number; deadline: number };
  steer(text: string): void;
  /** What a typed line and Ctrl+C do, where that is not as in a task. */
  hint?: () => string;
}

const styles: Partial<Record<TaskEvent['type'], Style>> = {
  round_started: 'bold',
  tool_started: 'cyan',
  tool_ended: 'red',
  setup_output: 'dim',
  claim_refused: 'yellow',
  wait: 'yellow',
  restart: 'yellow',
  denied: 'yellow',
  wrap_up: 'yellow',
  guidance: 'green',
};

/** A command in a run's summary. */
const nextStep = /^ {2}[A-Z][a-z ]+: (git -C|cd|codeflower \w+) ['/]/;

/** The lines of raw output, above a footer and a line to type in. */
export function attachedView({ clock, steer, hint }: Followed): View {
  const footer = new Footer(clock);
  const bars = new Bars();
  const screen: Screen = new Screen(() => [
    styled('dim', '─'.repeat(screenWidth())),
    ...bars.rows(),
    ...footer.rows(Date.now()),
    ...(typed ? [typed.row(hint?.())] : []),
  ]);
  const send = (text: string): void => {
    try {
      steer(text);
    } catch (error) {
      screen.print(printable(`The guidance was not sent: ${messageOf(error)}`));
    }
  };
  const typed = hasKeyboard() ? new TypedLine(send, () => screen.draw()) : undefined;
  const close = (): void => {
    typed?.close();
    screen.close();
  };
  return {
    show(event, state) {
      footer.note(event, state.usage);
      if (event.type === 'finished') close();
      const lines = rawLines(event, state);
      if (lines) screen.print(dressed(event, printable(lines)));
    },
    measure: bars.measure,
    close,
  };
}

function dressed(event: TaskEvent, text: string): string {
  const lines = text.split('\n');
  if (event.type !== 'finished') return lines.map((line) => styled(styles[event.type], wrapped(line))).join('\n');
  const [headline = '', ...rest] = lines;
  return [styled(event.outcome === 'done' ? 'green' : 'red', headline), ...rest.map(wrapped)].join('\n');
}

/** What the agent wrote stays indented when it wraps. Our own lines stay whole, so that a path can be copied. */
function wrapped(line: string): string {
  if (!line.startsWith('  ') || nextStep.test(line)) return line;
  return wrap(line.slice(2), screenWidth() - 2, { hard: true, trim: false }).replace(/^/gm, '  ');
}
