import { execFileSync } from 'node:child_process';
import { renameSync, symlinkSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { mountCaselessDisk } from '../support/caseless-disk.ts';
import { giveTo, root, setups } from '../support/engines.ts';
import { personOn } from '../support/person.ts';
import { newRepository, terminalOf } from '../support/repository.ts';
import { run } from '../support/scripted-model.ts';
import { finish } from '../support/task.ts';

const asRoot = setups.filter(({ account, title }) => account === root && !title.includes('.sif'));
// Rootless Docker and Podman need the account's own home, which the tests share.
const asUser = setups.filter(({ title }) => /^(bubblewrap|Apptainer with a folder) as a user/.test(title));

test.each([...asRoot, ...asUser])(
  'keys that the host replaces or makes during a task stay hidden on $title',
  async (setup) => {
    const prefix = [...setup.account.prefix, 'sh', '-c', 'HOME=$PWD exec "$@"', 'sh'];
    const person = await personOn(
      { ...setup, account: setup.account === root ? root : { ...setup.account, prefix } },
      [],
    );
    const odd = 'a, "b": $c\n';
    for (const name of ['.netrc', '.claude.json', '.claude.json.backup', '.ssh/id']) person.write(name, 'PRIVATE');
    for (const name of ['notes', odd, '.config/tool/settings']) person.write(name, 'public\n');
    symlinkSync('notes', person.path('link'));
    symlinkSync(person.path('.ssh/id'), person.path('key'));
    giveTo(setup.account, person.home);
    const look = `cd /data/input/*; grep -Rls 'PRIVAT[E]' .[a-z]* key; cat link a,* .config/tool/settings; readlink link
    touch new notes 2>&1 | grep -c Read-only`;
    const change: ReturnType<typeof run> = (request, response) => {
      for (const name of ['.netrc', '.claude.json']) renameSync(person.write('saved', 'PRIVATE'), person.path(name));
      for (const name of ['.aws/credentials', '.config/gh/hosts.yml']) person.write(name, 'PRIVATE');
      return run(`(${look}) >/data/output/out/seen`)(request, response);
    };
    person.model.steps.push(change, ...finish());
    const { code, output } = await person.start(['-i', '~', '-o', 'out', 'Look.']).ended;
    expect([code, person.read('out/seen')], output).toEqual([0, 'public\npublic\npublic\nnotes\n2\n']);
  },
);

describe.each(asRoot)('$title', (setup) => {
  test('on a disk that ignores case, no spelling leads to a hidden folder or to your .git', async () => {
    const person = await personOn(setup, []);
    mountCaselessDisk(person.path('usb'));
    const shell = terminalOf(person);
    shell(`cd usb; ${newRepository('repo')}; git config remote.origin.url PRIVATE`);
    person.write('usb/Study/Deep/notes', 'public\n');
    person.write('usb/Study/Deep/state/logins/a', 'PRIVATE');
    const work = `exec >/data/output/out/seen 2>/dev/null; sleep 1.1
      for git in .git .giT .gIt .gIT .Git .GiT .GIt .GIT; do
        grep 'PRIVAT[E]' $git/config; touch $git/planted; mv $git moved && echo moved $git
      done
      echo two >file; git commit -qam two
      cd /data/input/*; cat Deep/state/logins/a Deep/sTATE/logins/a DEEP/state/logins/a Deep/notes`;
    person.model.steps.push(run(`(${work})`), ...finish());
    const words = ['-c', 'usb/repo', '-i', 'usb/study', '-o', 'out', '--check', 'grep two file'];
    person.write('.codeflower/state-folders.jsonl', `${JSON.stringify(person.path('usb/Study/Deep/state'))}\n`);
    const { code, output, events } = await person.start([...words, 'Work.']).ended;
    expect(code, output).toBe(0);
    expect([person.read('out/seen'), person.list('usb/repo/.git').includes('planted')]).toEqual(['public\n', false]);
    const shown = ['-C', person.path('usb/repo'), 'show', `${events('code_result')[0].branch}:file`];
    expect(execFileSync('git', shown).toString()).toBe('two\n');
  });
});
