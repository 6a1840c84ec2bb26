// Loaded into the built command before its own code. It gives the supervisor a clock that only the test moves.
const { readFileSync } = require('node:fs');

const now = () => Number(readFileSync(process.env.TEST_CLOCK_FILE, 'utf8'));

/** Like the real one it takes ten ticks to expire, so data that came before a jump is read before the jump counts. */
function timer(ms, onExpiry) {
  let began = now();
  let counted = 0;
  const interval = setInterval(() => {
    counted = Math.min(now() - began, counted + ms / 10);
    if (counted < ms) return;
    clearInterval(interval);
    onExpiry();
  }, 25);
  return {
    reset() {
      began = now();
      counted = 0;
    },
    cancel: () => clearInterval(interval),
  };
}

globalThis[Symbol.for('codeflower.clock')] = { now, awake: now, timer };
