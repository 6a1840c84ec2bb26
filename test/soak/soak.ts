import { expect, inject, test, vi } from 'vitest';
import { killAndContinue, work } from '../faults/kill-and-continue.ts';
import { playFault } from '../faults/play-fault.ts';
import { until } from '../faults/scenes.ts';
import { newUser, readEvents } from '../support/task.ts';
import { drawTasks } from './draw.ts';
import { remains } from './remains.ts';

vi.setConfig({ maxConcurrency: 8, testTimeout: 600_000 });

const { seed, count, only } = inject('soak');
const tasks = only ? drawTasks(Number(seed), Number(only)).slice(-1) : drawTasks(Number(seed), Number(count));

for (const { number, agent, setup, isIsolated, fault } of tasks) {
  const { engine, image, account } = setup;
  const place = `${agent} on ${engine}${isIsolated ? ', isolated' : ''}`;

  test.concurrent(`${number}. ${place}: ${fault.name} -> ${fault.outcome}`, async ({ onTestFinished }) => {
    const user = await newUser(fault.killsAfter ? work() : [], {
      agent,
      agentConfig: fault.agentConfig?.[agent],
      config: { engine, image },
      env: account.env,
      onFinished: onTestFinished,
    });
    const flags = isIsolated ? ['--isolate-network'] : [];
    const untilKill = () => until(() => user.tasks().flatMap(readEvents).length >= fault.killsAfter);
    await (fault.killsAfter
      ? killAndContinue(user, untilKill, flags)
      : playFault(fault, { user, flags, onTestFinished }));
    // An engine removes a container a moment after it has ended.
    await vi.waitFor(() => expect(remains(user, setup)).toEqual([]), { timeout: 30_000, interval: 1_000 });
  });
}
