import { defineConfig } from 'vitest/config';
import { compileTemplate } from './scripts/template-compiler.ts';

export default defineConfig({
  plugins: [
    {
      name: 'templates',
      transform: (source, path) => (path.endsWith('.hbs') ? compileTemplate(path, source) : undefined),
    },
  ],
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: 'test/support/global-setup.ts',
    testTimeout: 120_000,
    hookTimeout: 120_000,
    maxWorkers: 2,
    maxConcurrency: 3,
  },
});
