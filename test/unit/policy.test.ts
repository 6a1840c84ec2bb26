import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decide } from '../../src/task/policy/policy.ts';
import { initialState } from '../../src/task/policy/state.ts';
import { wrapUpLead } from '../../src/task/policy/wrap-up.ts';

const minute = 60_000;
const limits = {
  maxRounds: 3,
  maxWaitMs: 360 * minute,
  retryTimeoutMs: 30 * minute,
  wrapUpAt: Infinity,
  deadline: Infinity,
};
const done = { kind: 'done', text: 'ok' };

/** Feeds the policy. An input is for the current turn, unless `late` says how many turns ago it began. */
function player(overrides = {}) {
  let state = initialState({ ...limits, ...overrides });
  const clock = { now: 0, awake: 0 };
  return ({ late = 0, after = 0, asleep = 0, ...input }) => {
    clock.now += after + asleep;
    clock.awake += after;
    const isOfTurn = ['claim', 'claim_refused', 'turn_ended', 'settled', 'verified'].includes(input.type);
    const decision = decide(Object.freeze(state), isOfTurn ? { ...input, turn: state.turn - late } : input, clock);
    state = decision.state;
    return decision.actions;
  };
}

function working(overrides) {
  const play = player(overrides);
  play({ type: 'tick' });
  play({ type: 'agent_ready' });
  return play;
}

const of = (type, fields = {}) => fc.record({ type: fc.constant(type), ...fields });
const late = fc.constantFrom(0, 0, 0, 0, 0, 1, 2);
const rarely = (value) => fc.oneof({ weight: 5, arbitrary: fc.constant(undefined) }, { weight: 1, arbitrary: value });
const faultOf = (...kinds) =>
  fc.record({
    kind: fc.constantFrom(...kinds),
    message: fc.constant('words'),
    retryAt: fc.option(fc.nat(20 * minute), { nil: undefined }),
  });
const inputs = fc.oneof(
  ...Object.entries({
    12: [
      of('agent_ready'),
      of('turn_ended', { late, fault: rarely(faultOf('overflow', 'error')) }),
      of('settled', { late, background: fc.constantFrom('none', 'none', 'none', 'finished', 'running', 'idle') }),
      of('verified', { late, failure: fc.constantFrom(undefined, { reason: 'check_failed', text: 'no' }) }),
      of('claim', { late, claim: fc.constant(done) }),
    ],
    3: [
      of('tick', { after: fc.nat(2 * minute), asleep: fc.nat(minute) }),
      of('progress'),
      of('service_reply', {
        fault: rarely(
          faultOf('passing', 'unreachable', 'usage_limit', 'overflow', 'bad_history', 'rejected', 'refusal'),
        ),
      }),
    ],
    1: [
      of('claim', { late, claim: fc.constant({ kind: 'impossible', text: 'no' }) }),
      of('claim_refused', { late, reason: fc.constant('report_failed') }),
      of('worked_on'),
      of('agent_lost', { reason: fc.constant('killed'), isEngineDown: fc.boolean() }),
      of('history_lost', { reason: fc.constant('gone') }),
      of('guidance', { waiting: fc.constantFrom(0, 0, 1) }),
      of('pause', { isPaused: fc.constantFrom(false, false, true) }),
      of('wrap_up', { reason: fc.constantFrom('out_of_budget', 'interrupted') }),
    ],
  }).flatMap(([weight, arbitraries]) => arbitraries.map((arbitrary) => ({ weight: Number(weight), arbitrary }))),
);

test('no order of events gives done without a claim and passing checks, or a round past the limit', () => {
  const seen = new Set();
  const property = fc.property(
    fc.integer({ min: 1, max: 3 }),
    fc.integer({ min: 1, max: 20 }),
    fc.array(inputs, { minLength: 30, maxLength: 120 }),
    (maxRounds, minutes, events) => {
      const deadline = minutes * minute;
      const play = player({ maxRounds, deadline, wrapUpAt: deadline - wrapUpLead(deadline) });
      // Kept from the inputs and actions alone, not from the policy's state.
      const story = {
        rounds: 0,
        isClaimed: false,
        hasEnded: false,
        isVerifying: false,
        isWrappingUp: false,
        outcome: undefined,
      };
      let now = 0;
      for (const input of [...events, { type: 'tick', after: deadline }]) {
        const isCurrent = !input.late;
        if (input.type === 'claim' && isCurrent && !story.hasEnded && input.claim.kind === 'done')
          story.isClaimed = true;
        if (input.type === 'worked_on') story.isClaimed = false;
        if (input.type === 'settled' && isCurrent && !story.isVerifying) story.background = input.background;
        if (input.type === 'turn_ended' && isCurrent) story.hasEnded = true;
        const actions = play(input);
        for (const action of actions) {
          expect(story.outcome).toBeUndefined();
          if (action.event?.type === 'wrap_up') story.isWrappingUp = true;
          if (action.type === 'verify') story.isVerifying = true;
          if (action.type === 'run_turn' || action.type === 'compact')
            Object.assign(story, { isClaimed: false, hasEnded: false, isVerifying: false });
          if (action.type === 'run_turn') {
            if (action.notes.isNewRound) story.rounds++;
            expect([story.rounds <= maxRounds, Boolean(action.notes.wrapUp)]).toEqual([true, story.isWrappingUp]);
          }
          if (action.type === 'finish') story.outcome = action.outcome;
          if (action.outcome !== 'done') continue;
          expect(story).toMatchObject({ isClaimed: true, hasEnded: true, isVerifying: true, isWrappingUp: false });
          expect(story.background).toBe('none');
          expect([input.type, isCurrent, input.failure]).toEqual(['verified', true, undefined]);
        }
        now += (input.after ?? 0) + (input.asleep ?? 0);
        if (now >= deadline) expect(story.outcome).toBeDefined();
      }
      seen.add(story.outcome);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 4_000 });
  expect([...seen]).toEqual(
    expect.arrayContaining([
      'done',
      'out_of_rounds',
      'check_failed',
      'out_of_time',
      'timed_out',
      'failed',
      'impossible',
    ]),
  );
});

test.each([
  [10_000, 5_000],
  [10 * minute, 2 * minute],
  [90 * minute, 9 * minute],
  [450 * minute, 15 * minute],
])('a timeout of %i ms has a wrap-up of %i ms', (timeout, lead) => expect(wrapUpLead(timeout)).toBe(lead));

const passing = { type: 'service_reply', fault: { kind: 'passing', message: '529 Overloaded' } };

test('a failing service is given up after 30 minutes awake', () => {
  const play = working();
  play(passing);
  expect(play({ ...passing, after: 29 * minute, asleep: 600 * minute })).toMatchObject([{ event: { type: 'wait' } }]);
  expect(play({ ...passing, after: minute })).toMatchObject([
    { outcome: 'failed', summary: expect.stringContaining('30m: 529 Overloaded') },
  ]);
});

test('a usage limit that lifts after the deadline is not waited for', () => {
  const play = working({ deadline: 60 * minute });
  const fault = { kind: 'usage_limit', message: 'limit', retryAt: 61 * minute };
  expect(play({ type: 'service_reply', fault })).toMatchObject([{ outcome: 'usage_limit', retryAt: 61 * minute }]);
});

test('a claim that was made just before the budget ran out is still judged', () => {
  const play = working();
  play({ type: 'claim', claim: done });
  expect(play({ type: 'wrap_up', reason: 'out_of_budget' })).toHaveLength(0);
  play({ type: 'turn_ended' });
  play({ type: 'settled', background: 'none' });
  expect(play({ type: 'verified' })).toMatchObject([{ outcome: 'done' }]);
});

test('a wrap-up without a deadline ends too', () => {
  const play = working({ maxRounds: 1 });
  play({ type: 'turn_ended' });
  play({ type: 'settled', background: 'none' });
  expect(play({ type: 'tick', after: 15 * minute })).toMatchObject([{ outcome: 'out_of_rounds' }]);
});

test('guidance that comes during a check is heard before the task is done', () => {
  const play = working();
  for (const input of [
    { type: 'claim', claim: done },
    { type: 'turn_ended' },
    { type: 'settled', background: 'none' },
    { type: 'guidance', waiting: 1 },
  ])
    play(input);
  expect(play({ type: 'verified' })).toMatchObject([{ type: 'run_turn', notes: { isNewRound: false } }]);
});

test('an overflow is compacted, then gets one new conversation, then fails', () => {
  const play = working();
  const overflow = { type: 'turn_ended', fault: { kind: 'overflow', message: 'too long' } };
  expect(play(overflow).at(-1).type).toBe('compact');
  expect(play({ type: 'turn_ended' }).at(-1).type).toBe('run_turn');
  expect(play(overflow)).toMatchObject([{ event: { type: 'conversation_lost' } }, { type: 'start_agent' }]);
  play({ type: 'agent_ready' });
  expect(play(overflow)).toMatchObject([{ outcome: 'failed' }]);
});
