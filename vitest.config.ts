import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';
import { compileTemplate } from './scripts/template-compiler.ts';

/** Vitest would go by a file's size, and start these last. */
const slowest = /default-image|faults\/(table|docker)|slurm/;

class SlowestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification): number => (slowest.test(moduleId) ? 0 : 1);
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}

export default defineConfig({
  plugins: [
    {
      name: 'templates',
      transform: (source, path) => (path.endsWith('.hbs') ? compileTemplate(path, source) : undefined),
    },
  ],
  test: {
    projects: [
      // These need no build, engine or agent.
      { extends: true, test: { name: 'unit', include: ['test/unit/*.test.ts'], isolate: false } },
      {
        extends: true,
        test: {
          name: 'real',
          include: ['test/**/*.test.ts'],
          exclude: ['test/unit/**', '**/node_modules/**'],
          globalSetup: 'test/support/global-setup.ts',
        },
      },
    ],
    testTimeout: 120_000,
    hookTimeout: 120_000,
    // Only a test that fails waits this long. The default of one second is missed on a busy machine.
    expect: { poll: { timeout: 60_000 } },
    sequence: { sequencer: SlowestFirst },
    maxWorkers: 2,
    maxConcurrency: 3,
  },
});
