/** What the reader has set, kept in the tab's history so that it outlasts a refresh. */
export function recall<Value>(key: string): Value | undefined {
  return history.state?.[key];
}

export function remember(key: string, value: unknown): void {
  try {
    history.replaceState({ ...history.state, [key]: value }, '');
  } catch {
    // A mail program's preview may have no history, and a browser limits how often it is written.
  }
}

export function keyOf(block: HTMLElement): string {
  return block.closest('figure')?.id ?? '';
}
