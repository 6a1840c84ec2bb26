import { loadBundle } from '../src/cli/load-bundle.ts';

loadBundle('./render.js');
