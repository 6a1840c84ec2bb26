import * as z from 'zod/mini';
import { parseJson } from '../../schema/json.ts';
import { shellWord } from '../../schema/wording.ts';

/** The top of a repository. */
export interface Stack {
  files: string[];
  packageJson: string | undefined;
}

const manifestSchema = z.object({ scripts: z.record(z.string(), z.string()) });
const installs: [lockfile: string, manager: string, words: string][] = [
  ['pnpm-lock.yaml', 'pnpm', 'install --frozen-lockfile'],
  ['yarn.lock', 'yarn', 'install --frozen-lockfile'],
  ['bun.lock', 'bun', 'install --frozen-lockfile'],
  ['bun.lockb', 'bun', 'install --frozen-lockfile'],
  ['package-lock.json', 'npm', 'ci'],
];

/** The commands for each stack that the files show. With `pinsScripts`, a later edit of package.json cannot soften them. */
export function genericChecks({ files, packageJson }: Stack, pinsScripts: boolean): string[][] {
  const has = (name: string): boolean => files.includes(name);
  const stacks = [
    has('Cargo.toml') && ['cargo test'],
    packageJson !== undefined && nodeChecks(files, packageJson, pinsScripts),
    has('go.mod') && ['go vet ./...', 'go test ./...'],
    has('pom.xml') && [`${has('mvnw') ? './mvnw' : 'mvn'} -B verify`],
    files.some((name) => /^(build|settings)\.gradle(\.kts)?$/.test(name)) && [
      `${has('gradlew') ? './gradlew' : 'gradle'} check`,
    ],
    has('pyproject.toml') && [has('uv.lock') ? 'uv run python -m pytest' : 'python3 -m pytest'],
    files.some((name) => /\.(slnx?|[cf]sproj|vbproj)$/.test(name)) && ['dotnet test'],
  ];
  return stacks.filter((commands) => commands !== false);
}

function nodeChecks(files: string[], packageJson: string, pinsScripts: boolean): string[] | false {
  const scripts = manifestSchema.safeParse(parseJson(packageJson.replace(/^\ufeff/, ''))).data?.scripts ?? {};
  const names = ['lint', 'typecheck', 'build', 'test'].filter(
    (name) => scripts[name] && !scripts[name].includes('no test specified'),
  );
  const [, manager = 'npm', words = 'install --no-package-lock'] =
    installs.find(([lockfile]) => files.includes(lockfile)) ?? [];
  const pins = pinsScripts ? [`npm pkg set --json scripts=${shellWord(JSON.stringify(scripts))}`] : [];
  return names.length > 0 && [...pins, `${manager} ${words}`, ...names.map((name) => `${manager} run ${name}`)];
}
