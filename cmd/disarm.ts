import { disarmAfterKill } from '../src/git/in-place/watch.ts';

void disarmAfterKill(process.argv[2] ?? '');
