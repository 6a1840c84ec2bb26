import { existsSync, rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, vi } from 'vitest';
import { totalTokens } from '../../src/schema/task-state.ts';
import { reply, run, say } from '../support/scripted-model.ts';
import { finish, readEvents } from '../support/task.ts';
import {
  agentProcess,
  guestProcess,
  historyNames,
  onceRecorded,
  pidsOf,
  times,
  until,
  untilEvent,
  untilFrozen,
  untilQueued,
  untilRecorded,
} from './scenes.ts';

const longCommand = run('touch /data/output/out/began; sleep 600');
const untilBegan = (user) => until(() => existsSync(user.path('out/began')));
const signalTo = (user, pattern, signal) => process.kill(pidsOf(user, pattern)[0], signal);
/** Hits the agent instead of answering, once it has written its records. */
const strike = (user, signal) => () =>
  untilRecorded(user, { keepsSandbox: true }).then(() => signalTo(user, agentProcess, signal));
const lastRequest = (user) => user.model.requests.at(-1).text;
const waitForFile = (name) => `until [ -e /data/output/out/${name} ]; do sleep 0.1; done`;

export const agentFaults = [
  {
    name: 'the agent hangs',
    flags: ['--stall-timeout', '10s'],
    hasClock: true,
    steps: (user, clock) => [
      async (request, response) => {
        await strike(user, 'SIGSTOP')();
        say('Unheard.')(request, response);
        await until(() => {
          clock.advance(1_000);
          return readEvents(user.tasks()[0]).some(({ type }) => type === 'restart');
        });
      },
      ...finish(),
    ],
    outcome: 'done',
    check: ({ user }) => expect(lastRequest(user)).toContain('You were restarted, because the agent hung'),
  },
  {
    name: 'a command is quiet for longer than --stall-timeout',
    isLongest: true,
    flags: ['--stall-timeout', '30s'],
    isTimed: true,
    // The wait is real, as it must outlast the two minutes after which Claude Code and OpenCode would cut it.
    steps: () => [run('sleep 125; echo slept-$((1 + 1))'), ...finish()],
    outcome: 'done',
    check: ({ ended, user }) =>
      expect([ended.events('restart'), lastRequest(user).includes('slept-2')]).toEqual([[], true]),
  },
  {
    name: 'the agent stops, and even claims, while its background command works',
    flags: ['--check', 'test -e /data/output/out/result'],
    steps: () => [
      run(
        `mkfifo /tmp/up; setsid nohup sh -c 'echo > /tmp/up; until [ -e /data/output/out/go ]; do head -c 99999 /dev/zero | cksum; sleep 0.1; done; touch /data/output/out/result' >/tmp/log 2>&1 & cat /tmp/up`,
      ),
      ...finish('Too early.'),
      ...finish('After the job.'),
    ],
    async during({ user }) {
      await untilEvent(user, ({ cause }) => cause === 'background');
      user.write('out/go');
    },
    outcome: 'done',
    summary: /After the job/,
    check({ ended, user }) {
      expect(lastRequest(user)).toContain('that you left running have finished');
      expect(ended.events('check_ended')).toMatchObject([{ passed: true }]);
    },
  },
  {
    name: 'the agent is killed',
    steps: (user) => [strike(user, 'SIGKILL'), ...finish()],
    outcome: 'done',
    check({ ended, user }) {
      expect(lastRequest(user)).toMatch(/You were restarted, because .*SIGKILL/);
      expect(ended.events('sandbox_started')).toHaveLength(1);
    },
  },
  {
    name: 'the sandbox is killed',
    steps: (user) => [onceRecorded(user, () => signalTo(user, guestProcess, 'SIGKILL')), ...finish()],
    outcome: 'done',
    check({ ended, user }) {
      expect(lastRequest(user)).toContain('You were restarted, because the sandbox ended');
      expect(ended.events('sandbox_started')).toHaveLength(2);
    },
  },
  {
    name: 'the agent dies again and again',
    steps: (user) => times(9, strike(user, 'SIGKILL')),
    outcome: 'failed',
    summary: /restarted 3 times with no progress/,
    requests: 5,
  },
  {
    name: 'the history is lost',
    steps: (user) => [
      onceRecorded(user, () => {
        signalTo(user, guestProcess, 'SIGSTOP');
        signalTo(user, agentProcess, 'SIGSTOP');
        for (const name of historyNames) rmSync(`${user.tasks()[0]}/home/${name}`, { recursive: true, force: true });
        signalTo(user, guestProcess, 'SIGKILL');
      }),
      ...finish(),
    ],
    outcome: 'done',
    conversations: 2,
    check: ({ user }) => expect(lastRequest(user)).toMatch(/which is lost.*You ran \(shell\): echo token/),
  },
  {
    // The wait is real, as the system's clock is what has to leave the suspension out.
    name: 'the job is suspended',
    flags: ['--stall-timeout', '12s'],
    isTimed: true,
    steps: (user) => [
      async (request, response) => {
        const { child } = user.running;
        const pids = [child.pid, ...pidsOf(user, /./)];
        for (const pid of pids) signalIfThere(pid, 'SIGSTOP');
        await sleep(14_000);
        for (const pid of pids) signalIfThere(pid, 'SIGCONT');
        await sleep(500);
        return run('true')(request, response);
      },
      ...finish(),
    ],
    outcome: 'done',
    check: ({ ended }) => expect([...ended.events('wait'), ...ended.events('restart')]).toEqual([]),
  },
  {
    name: 'the agent asks a question',
    steps: () => [
      (request, response) => {
        const question = {
          header: 'Donor',
          question: 'Which donor?',
          options: [
            { label: 'A', description: 'a' },
            { label: 'B', description: 'b' },
          ],
        };
        const codexTool = request.tools.find(({ name }) => name.startsWith('request_user_input'));
        const tool = codexTool ?? {
          name: request.tools.some(({ name }) => name === 'Bash') ? 'AskUserQuestion' : 'question',
        };
        return reply({
          call: { ...tool, input: { questions: [codexTool ? { title: question.question } : question] } },
        })(request, response);
      },
      say('Which donor shall I use?'),
      ...finish(),
    ],
    outcome: 'done',
    rounds: 2,
    check: ({ user }) => expect(lastRequest(user)).toContain('nobody is there to answer'),
  },
  {
    name: 'the time runs out',
    flags: ['--timeout', '60s'],
    hasClock: true,
    steps: () => [
      longCommand,
      run(
        'echo "Left: the plots. Still running: $(grep -ls "^slee[p]" /proc/[0-9]*/cmdline | wc -l)." > $CODEFLOWER_REPORT/1.md',
      ),
      say('Written up.'),
    ],
    async during({ user, clock }) {
      await untilBegan(user);
      // The wrap-up comes after half of the time.
      clock.advance(30_000);
    },
    outcome: 'out_of_time',
    summary: /Written up/,
    check: ({ user }) => expect(user.read('out/report.html')).toContain('Left: the plots. Still running: 0.'),
  },
  {
    name: 'the agent ignores the wrap-up',
    flags: ['--timeout', '50s'],
    hasClock: true,
    steps: () => [
      run('echo So far. > $CODEFLOWER_REPORT/1.md; touch /data/output/out/began; sleep 600'),
      run('trap "" TERM; touch /data/output/out/ignored; sleep 600'),
    ],
    async during({ user, clock }) {
      await untilBegan(user);
      clock.advance(25_000);
      await until(() => existsSync(user.path('out/ignored')));
      clock.advance(25_000);
    },
    outcome: 'timed_out',
    check({ ended, user }) {
      expect(Date.parse(ended.events('finished')[0].at) - Date.parse(ended.events()[0].at)).toBeLessThan(60_000);
      expect(user.read('out/report.html')).toMatch(/stopped at the deadline.*So far/s);
    },
  },
  {
    name: 'Ctrl+C once',
    steps: () => [longCommand, say('Stopped early.')],
    async during({ user }) {
      await untilBegan(user);
      user.running.child.kill('SIGINT');
    },
    outcome: 'interrupted',
    summary: /Stopped early/,
    check: ({ user }) => expect(lastRequest(user)).toContain('Wrap up now: the user asked'),
  },
  {
    name: 'Ctrl+C twice',
    steps: (user) => [longCommand, () => user.running.child.kill('SIGINT')],
    async during({ user }) {
      await untilBegan(user);
      user.running.child.kill('SIGINT');
    },
    outcome: 'interrupted',
    requests: 3,
  },
  ...['SIGTERM', 'SIGHUP'].map((signal) => ({
    name: signal,
    isTimed: true,
    steps: () => [run('echo So far. > $CODEFLOWER_REPORT/1.md'), longCommand],
    async during({ user }) {
      await untilBegan(user);
      user.running.child.kill(signal);
      expect(await Promise.race([user.running.ended, sleep(5_000)])).toBeDefined();
    },
    outcome: 'interrupted',
    check: ({ user }) => expect(user.read('out/report.html')).toMatch(/interrupted.*So far/s),
    continues: signal === 'SIGTERM',
  })),
  {
    name: 'the supervisor gets SIGKILL',
    isTimed: true,
    steps: (user) => [onceRecorded(user, longCommand), ...finish()],
    async during({ user }) {
      await untilBegan(user);
      const second = await user.task('--continue', 'last');
      expect([second.code, second.stderr]).toEqual([
        1,
        expect.stringMatching(`is running on .*, as process ${user.running.child.pid}`),
      ]);
      user.running.child.kill('SIGKILL');
      await vi.waitFor(() => expect(pidsOf(user, /./)).toEqual([]), 5_000);
      user.running = user.start(['task', '--continue', 'last']);
    },
    outcome: 'done',
    rounds: 2,
    check: ({ user }) => expect(lastRequest(user)).toContain('its supervisor was killed'),
  },
  {
    name: 'standard output closes',
    steps: (user) => [
      (request, response) => {
        user.running.child.stdout.destroy();
        return run('echo more')(request, response);
      },
      ...finish(),
    ],
    outcome: 'done',
  },
  {
    name: 'steer, pause, resume and cancel',
    steps: () => [
      run(
        `touch /data/output/out/began; ${waitForFile('go')}; touch /data/output/out/went; ${waitForFile('end')}; sleep 1`,
      ),
      run('sleep 600'),
    ],
    async during({ user }) {
      await untilBegan(user);
      expect((await user.codeflower(['pause', 'last'])).stdout).toContain('is paused');
      await untilFrozen(user);
      user.write('out/go');
      expect((await user.codeflower(['steer', 'last', 'Use donor B.'])).stdout).toContain('Guidance queued');
      expect(user.list('out')).not.toContain('went');
      expect((await user.codeflower(['resume', 'last'])).stdout).toContain('is running');
      await untilQueued(user, 'Use donor B.');
      user.write('out/end');
      await untilEvent(user, ({ status }) => status === 'delivered');
      await until(() => lastRequest(user).includes('Use donor B.'));
      await user.codeflower(['pause', 'last']);
      const late = await user.codeflower(['steer', 'last', 'Too late.']);
      expect([late.stdout, (await user.codeflower(['cancel', 'last'])).stdout]).toEqual([
        expect.stringContaining('queued'),
        expect.stringContaining('is stopped'),
      ]);
    },
    outcome: 'interrupted',
    check({ ended, user }) {
      expect(lastRequest(user)).toContain('Use donor B.');
      expect(ended.events('guidance').map(({ status }) => status)).toEqual([
        'queued',
        'delivered',
        'queued',
        'undelivered',
      ]);
    },
  },
  {
    name: '--max-tokens is nearly spent',
    flags: ['--max-tokens', '10k'],
    steps: () => [
      ...times(2, run('true', { inputTokens: 2_000 })),
      run('sleep 600', { inputTokens: 2_000 }),
      say('Written up.'),
    ],
    outcome: 'out_of_budget',
    summary: /Written up/,
    check: ({ user }) => expect(lastRequest(user)).toContain('the budget is nearly spent'),
  },
  {
    name: 'the agent ignores the wrap-up at --max-tokens',
    flags: ['--max-tokens', '200k'],
    steps: () => times(40, run('true', { inputTokens: 15_000 })),
    outcome: 'out_of_budget',
    summary: /would have passed the budget/,
    check({ ended, user }) {
      expect(totalTokens(ended.result.usage)).toSatisfy((tokens) => tokens > 180_000 && tokens <= 200_000);
      expect(user.model.requests.filter(({ text }) => text.includes('nearly spent')).length).toBeGreaterThan(1);
    },
  },
  {
    name: 'the agent ignores the wrap-up at --max-cost',
    flags: ['--max-cost', '1'],
    agentConfig: { codex: { prices: { input: 4, output: 10 } } },
    steps: () => times(60, run('true', { inputTokens: 20_000 })),
    outcome: 'out_of_budget',
    async check({ ended, user }) {
      expect(ended.result.usage.costUsd).toSatisfy((usd) => usd > 0.7 && usd <= 1);
      expect(lastRequest(user)).toContain('the budget is nearly spent');
      expect((await user.task('--continue', 'last')).stderr).toContain('has used its budget');
    },
  },
];

/** An agent starts short-lived programs of its own. */
function signalIfThere(pid, signal) {
  try {
    process.kill(pid, signal);
  } catch (error) {
    if (error.code !== 'ESRCH') throw error;
  }
}
