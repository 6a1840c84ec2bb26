// Stands in for the supervisor, so that the Engine interface can be tried as any user and killed.
// Its stdin and stdout are the sandbox's, it reports in JSON lines on stderr, and SIGUSR2 calls kill().
import { get } from 'node:http';
import { text } from 'node:stream/consumers';
import { selectEngine } from '../../src/sandbox/select-engine.ts';

const { engine: choice, request, cacheDirectory, spec } = JSON.parse(process.argv[2]);
const report = (fields: object) => process.stderr.write(`${JSON.stringify(fields)}\n`);

/** Asked from here, as a removal that is still under way is over before the test could look. */
function isListed(engine: string): Promise<boolean> | undefined {
  if (engine !== 'docker' || !spec.asksIfListed) return undefined;
  return new Promise((resolve, reject) => {
    const socketPath = process.env.DOCKER_HOST.replace('unix://', '');
    const path = '/containers/json?all=1';
    get({ socketPath, path }, (answer) => resolve(text(answer).then((list) => list.includes(spec.name)))).on(
      'error',
      reject,
    );
  });
}

async function main() {
  const { signal } = new AbortController();
  const engine = await selectEngine(choice, request, signal);
  report({ engine: engine.name, description: engine.description });
  if (!spec) return;
  const image = await engine.prepareImage(request, { cacheDirectory, signal, progress: (line) => report({ line }) });
  const sandbox = await engine.start({ ...spec, image });
  process.on('SIGUSR2', sandbox.kill);
  // A terminal's Ctrl+C goes to the whole process group.
  process.on('SIGINT', () => {});
  process.stdin.pipe(sandbox.stdin);
  sandbox.stdout.pipe(process.stdout);
  report({ image, notices: sandbox.notices });
  if (spec.killAtOnce) await sandbox.kill();
  const exit = await sandbox.exited;
  report({ exit, isListed: await isListed(engine.name) });
  process.stdin.destroy();
}

main().catch((error) => report({ error: error.exitCode ? error.message : `Not a UserError: ${error.stack}` }));
