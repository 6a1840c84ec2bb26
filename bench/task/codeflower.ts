import assert from 'node:assert/strict';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import type { TaskResult } from '../../src/schema/task-state.ts';
import { builtCommand, testCache } from '../../test/support/built-command.ts';
import { apiKey, type Contender, prompt } from './contender.ts';

const finding = 'What was found.';

/** The built command, for a user who has a config.yaml. */
export function codeflower({ hasReport }: { hasReport: boolean }): Contender {
  return {
    name: hasReport ? 'with a report' : 'codeflower',
    hasSupervisor: true,
    async prepare({ home, engine, baseImage, modelUrl, rounds }) {
      const config = {
        agent: 'claude',
        engine,
        image: baseImage,
        agents: { claude: { api_key: apiKey, base_url: modelUrl } },
      };
      mkdirSync(join(home, '.codeflower'));
      writeFileSync(join(home, '.codeflower', 'config.yaml'), stringify(config));
      const writeReport = hasReport ? `echo '${finding}' > "$CODEFLOWER_REPORT/01.md" && ` : '';
      return {
        command: [process.execPath, builtCommand, 'task', ...(hasReport ? [] : ['--skip-report']), prompt],
        environment: { CODEFLOWER_CACHE: testCache },
        lastCommand: `${writeReport}codeflower done "It ran."`,
        verify() {
          const result = resultIn(join(home, 'codeflower', 'projects', 'default', 'tasks'));
          assert.equal(result.rounds, rounds, `it recorded ${result.rounds} rounds`);
          if (hasReport) assert(readFileSync(result.report ?? '', 'utf8').includes(finding), 'its report is empty');
        },
      };
    },
  };
}

function resultIn(tasks: string): TaskResult {
  const [id = ''] = readdirSync(tasks);
  return JSON.parse(readFileSync(join(tasks, id, 'result.json'), 'utf8'));
}
