import { appendFileSync } from 'node:fs';
import { openBoard } from '../../src/teams/board/board.ts';

// Claims and completes tasks until none is ready, and logs each claim that it was granted.
const [stateDirectory, actor, log] = process.argv.slice(2);
const board = openBoard('crew', stateDirectory);
for (;;) {
  const task = await board.claim(undefined, { actor }).catch((error) => {
    if (error.exitCode !== 2) throw error;
  });
  if (!task) break;
  appendFileSync(log, `${task.id} ${actor}\n`);
  process.stdout.write('.');
  await board.complete(task.id, { actor, result: actor });
}
