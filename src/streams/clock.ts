import { type AwakeTimer, awakeTimer } from './awake-timer.ts';

/** The time on which a supervisor measures back-off, usage limits, stalls, idle commands, the wrap-up and deadlines. */
export interface Clock {
  /** The wall clock, for deadlines and reset times. */
  now(): number;
  /** Stands still while the machine sleeps or the job is suspended. It must be read at least once a second. */
  awake(): number;
  /** A timeout in time awake. */
  timer(ms: number, onExpiry: () => void): AwakeTimer;
}

/** A longer gap between two readings means that the process did not run. */
const longestGapMs = 1_000;
let awakeMs = 0;
let lastReadAt = 0;

const systemClock: Clock = {
  now: () => Date.now(),
  awake() {
    const readAt = performance.now();
    awakeMs += Math.min(readAt - lastReadAt, longestGapMs);
    lastReadAt = readAt;
    return awakeMs;
  },
  timer: awakeTimer,
};

/** Only code that is loaded into the process first can give another, as the tests do. No flag or variable of ours can. */
export const processClock: Clock = Reflect.get(globalThis, Symbol.for('codeflower.clock')) ?? systemClock;
