export interface AwakeTimer {
  /** Starts the wait anew. */
  reset(): void;
  cancel(): void;
}

/** A timeout that counts ticks, so that time spent asleep or suspended is not counted. */
export function awakeTimer(ms: number, onExpiry: () => void): AwakeTimer {
  const ticks = Math.max(10, Math.ceil(ms / 1000));
  let left = ticks;
  const interval = setInterval(() => {
    if (--left > 0) return;
    clearInterval(interval);
    onExpiry();
  }, ms / ticks);
  return {
    reset() {
      left = ticks + 1;
    },
    cancel: () => clearInterval(interval),
  };
}

/** The promise's value, or undefined when it takes longer than `ms`. */
export function within<T>(ms: number, promise: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const timer = awakeTimer(ms, () => resolve(undefined));
    promise.then(resolve, reject).finally(timer.cancel);
  });
}
