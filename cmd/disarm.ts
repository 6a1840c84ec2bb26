import { disarmAfterKill } from '../src/task/code/watch.ts';

void disarmAfterKill(process.argv[2] ?? '');
