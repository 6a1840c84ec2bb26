/**
 * `ask`, with its answers kept until the running synchronous code ends. A batch asks the same of the disk for thousands
 * of rows, and a server must still see what has changed since its last request.
 */
export function brieflyRemembered<Answer>(ask: (path: string) => Answer): (path: string) => Answer {
  const answers = new Map<string, Answer>();
  return (path) => {
    if (!answers.has(path)) {
      if (answers.size === 0) queueMicrotask(() => answers.clear());
      answers.set(path, ask(path));
    }
    return answers.get(path) as Answer;
  };
}
