import { installAndBuild } from './install-and-build.mjs';

installAndBuild(console.log);

const { tsImport } = await import('tsx/esm/api');
await tsImport('./demo/main.ts', import.meta.url);
