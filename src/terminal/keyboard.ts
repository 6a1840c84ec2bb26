/** Hands over each key as it is pressed, until the returned function is called. Node restores the mode at any exit. */
export function takeKeyboard(onKeys: (keys: Buffer) => void): () => void {
  // An error means that the terminal has gone, and SIGHUP says so too.
  process.stdin.on('error', () => undefined);
  process.stdin.setRawMode(true).on('data', onKeys).resume();
  return () => void process.stdin.off('data', onKeys).setRawMode(false).pause();
}
