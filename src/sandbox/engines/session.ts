import { spawn } from 'node:child_process';
import { once } from 'node:events';

/** Once its input closes, kills the session that process $0 leads. In a stat file, the session is fourth after the name. */
const script = `read -r _
kill -KILL "-$0"
for file in /proc/[0-9]*/stat; do
  read -r line <"$file" || continue
  set -- \${line##*) }
  [ "$4" != "$0" ] || kill -KILL "\${line%% *}"
done`;

/**
 * Kills every process of a session when the returned function is called, or when this process dies.
 * Killing the process group is not enough: Apptainer's FUSE helpers each have a group of their own, and a process that
 * waits for one of them survives even SIGKILL until the helper has gone.
 */
export function watchSession(leader: number): () => Promise<unknown> {
  const watcher = spawn('/bin/sh', ['-c', script, String(leader)], {
    env: {},
    cwd: '/',
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  const ended = once(watcher, 'exit').catch(() => undefined);
  return () => {
    watcher.stdin?.destroy();
    return ended;
  };
}
