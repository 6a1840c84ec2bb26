import { type AgentSession, HistoryLostError, type TurnEnd } from '../../agents/agent.ts';
import { AgentEndedError } from '../../agents/agent-process.ts';
import { workDirectory } from '../../paths/sandbox-paths.ts';
import type { Channel } from '../../sandbox/channel.ts';
import type { Outcome } from '../../schema/outcome.ts';
import { within } from '../../streams/awake-timer.ts';
import { isOutOfSpace, messageOf, UserError } from '../../text/user-error.ts';
import { runChecks } from '../checks/checks.ts';
import { deliveryProblems } from '../checks/undeliverable.ts';
import type { Action, Failure, Input, TurnNotes } from '../policy/state.ts';
import { turnOf } from '../prompts/prompts.ts';
import { Activity } from './activity.ts';
import { AgentHost } from './agent-sandbox.ts';
import type { Attempt } from './attempt.ts';
import { awaitBackground } from './background.ts';
import { projectIsFull, stopIfFull } from './disk-space.ts';
import { Mailbox } from './mailbox.ts';

const firstPageMs = 750;

/** Carries out what the policy decides, and tells it what came of that. It decides nothing itself. */
export class Supervisor {
  /** Set when the attempt could not begin, for a reason that the user has to mend. */
  refusal: UserError | undefined;
  readonly #attempt: Attempt;
  readonly #mailbox: Mailbox;
  readonly #activity: Activity;
  readonly #host: AgentHost;
  /** The one action under way. The next one ends it. */
  #job = { stop: new AbortController(), done: Promise.resolve() };
  #workedMs = 0;
  #freeze = { isFrozen: false, done: Promise.resolve() };

  constructor(attempt: Attempt) {
    this.#attempt = attempt;
    this.#mailbox = new Mailbox(attempt);
    this.#activity = new Activity(attempt, this.#mailbox, () => this.#host);
    this.#host = new AgentHost(attempt, this.#activity, this.#activity.onEvent);
  }

  get workplace(): AgentHost['workplace'] {
    return this.#host.workplace;
  }

  get hasSubagents(): boolean {
    return this.#host.session?.hasSubagents() ?? false;
  }

  perform(action: Exclude<Action, { type: 'record' | 'finish' }>): void {
    if (action.type === 'interrupt') return void this.#host.session?.interrupt().catch(() => undefined);
    this.#job.stop.abort();
    const stop = new AbortController();
    const done = this.#carryOut(action, stop.signal, this.#job.done).catch((error: unknown) => {
      if (!stop.signal.aborted && !this.#attempt.signal.aborted) this.#attempt.tell(this.#meaningOf(error));
    });
    this.#job = { stop, done };
  }

  /** The agent is held still during a pause, and while its work is checked. */
  holdStill(): void {
    const { isPaused, activity, agent } = this.#attempt.policy();
    const isChecked = activity === 'verifying' && this.#attempt.plan.settings.checks.length > 0;
    const isFrozen = agent === 'up' && (isPaused || isChecked);
    const channel = this.#host.sandbox?.channel;
    if (isFrozen === this.#freeze.isFrozen || !channel || activity === 'finished') return;
    this.#freeze = { isFrozen, done: channel.freeze(isFrozen) };
    this.#freeze.done.catch(() => undefined);
  }

  tick(awakeMs: number): void {
    this.#mailbox.check(this.#host.session);
    this.#activity.tick(awakeMs);
    const { policy, plan, report, log } = this.#attempt;
    // Not sooner, so that a start is no slower, and a refused one leaves nothing.
    if (plan.spec.wantsReport && policy().round > 0) this.#workedMs += awakeMs;
    if (this.#workedMs < firstPageMs) return;
    report()
      .then((live) => live?.poll(policy().activity === 'verifying' ? undefined : this.#host.sandbox?.channel))
      .catch((error: unknown) => log('the report was not read', { err: error }));
  }

  /** Takes what is worth keeping out of the sandbox, and ends it. Every step has a limit, as it may be dead. */
  async close(outcome: Outcome): Promise<void> {
    this.#job.stop.abort();
    const { sandbox, site } = this.#host;
    const { plan, log } = this.#attempt;
    if (sandbox) {
      const steps = this.refusal
        ? [plan.isNew && sandbox.channel.remove(workDirectory(plan.spec.id))]
        : [this.#freeze.isFrozen || this.#activity.updateCost(), this.#activity.save()];
      const isHurried = outcome === 'interrupted' || outcome === 'timed_out';
      await Promise.allSettled([
        within(2_000, Promise.allSettled(steps)),
        site && !this.refusal && within(isHurried ? 2_000 : 6_000, this.#takeReport(sandbox.channel, outcome)),
      ]);
    }
    await Promise.all([sandbox?.stop(), within(2_500, this.#job.done)]);
    // A start that was under way may have made one since.
    await this.#host.sandbox?.stop();
    if (this.refusal) return;
    try {
      this.#mailbox.giveUp();
    } catch (error) {
      log('the inbox could not be read', { err: error });
    }
  }

  /** A report that has passed its check stays as it was then. */
  async #takeReport(channel: Channel, outcome: Outcome): Promise<void> {
    const keeper = (await this.#attempt.report())?.keeper;
    await Promise.all([outcome !== 'done' && keeper?.gather(channel), keeper?.listDelivered(channel)]);
  }

  async #carryOut(
    action: Exclude<Action, { type: 'record' | 'finish' | 'interrupt' }>,
    signal: AbortSignal,
    previous: Promise<void>,
  ): Promise<void> {
    const { tell } = this.#attempt;
    if (action.type === 'start_agent') return this.#startAgent(signal, previous);
    const { turn } = action;
    const { session, sandbox } = this.#host;
    if (!session || !sandbox) throw new Error('the agent is not running');
    switch (action.type) {
      case 'run_turn':
      case 'compact': {
        const { fault } = await (action.type === 'compact' ? session.compact() : this.#runTurn(session, action.notes));
        this.#activity.onTurnEnded();
        if (fault) await stopIfFull(this.#attempt, sandbox.channel);
        return tell({ type: 'turn_ended', turn, fault });
      }
      case 'settle': {
        const [background] = await Promise.all([
          awaitBackground(this.#attempt, sandbox.channel, signal),
          stopIfFull(this.#attempt, sandbox.channel),
        ]);
        const left = background === 'none' ? [] : (await sandbox.channel.commands()).lines;
        return tell({ type: 'settled', turn, background, commands: left.join('\n') });
      }
      case 'verify': {
        const failure = await this.#verify(signal);
        this.#mailbox.check(undefined);
        return tell({ type: 'verified', turn, failure });
      }
    }
  }

  async #startAgent(signal: AbortSignal, previous: Promise<void>): Promise<void> {
    const { tell, plan } = this.#attempt;
    if (plan.visit) {
      await (await import('./person.ts')).runVisit(this.#attempt, this.#host, plan.visit);
      return tell({
        type: 'stop',
        outcome: 'interrupted',
        summary: 'The user worked in the sandbox. Nothing has been checked since.',
      });
    }
    if (plan.spec.step === 'check') {
      await this.#host.prepare();
      return tell({ type: 'checked', failure: await this.#verify(signal) });
    }
    const channel = this.#host.sandbox?.channel;
    if (channel) await within(2_000, Promise.allSettled([previous, stopIfFull(this.#attempt, channel)]));
    signal.throwIfAborted();
    this.#activity.onTurnEnded();
    const session = await this.#host.start();
    void session.ended.then((reason) => {
      if (this.#host.session === session && this.#attempt.policy().agent === 'up') tell({ type: 'agent_lost', reason });
    });
    tell({ type: 'agent_ready' });
  }

  async #runTurn(session: AgentSession, notes: TurnNotes): Promise<TurnEnd> {
    const { plan, state } = this.#attempt;
    const guidance = [...this.#mailbox.waiting];
    if (!plan.credential) this.#mailbox.noteCarried(guidance);
    return session.runTurn(turnOf(plan, state(), notes, guidance));
  }

  async #verify(signal: AbortSignal): Promise<Failure | undefined> {
    const { sandbox, site, workplace } = this.#host;
    if (!sandbox || !site || !workplace) throw new Error('the sandbox ended');
    this.holdStill();
    await this.#freeze.done;
    const problems = await deliveryProblems(this.#attempt, sandbox.channel);
    if (problems.length === 0) return runChecks(this.#attempt, workplace, sandbox.channel, site.environment, signal);
    this.#attempt.record({ type: 'claim_refused', problems });
    return { reason: 'report_failed', text: problems.join('\n') };
  }

  #meaningOf(error: unknown): Input {
    const { policy, plan, log } = this.#attempt;
    const { round, restarts, agent } = policy();
    const isFirstStart = round === 0 && restarts.total === 0;
    if (error instanceof HistoryLostError) return { type: 'history_lost', reason: error.message };
    if (isOutOfSpace(error)) return { type: 'stop', outcome: 'failed', summary: projectIsFull(plan) };
    if (isFirstStart && (error instanceof UserError || !this.#host.site)) {
      this.refusal =
        error instanceof UserError ? error : new UserError(`The sandbox could not be started: ${messageOf(error)}`);
      return { type: 'stop', outcome: 'failed', summary: this.refusal.message };
    }
    if (plan.visit) return { type: 'stop', outcome: 'failed', summary: `The session ended: ${messageOf(error)}` };
    if (!(error instanceof AgentEndedError)) log('an action failed', { err: error });
    return { type: 'agent_lost', reason: messageOf(error), isEngineDown: agent === 'starting' && !this.#host.sandbox };
  }
}
