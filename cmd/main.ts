import { main } from '../src/cli/program.ts';

void main();
