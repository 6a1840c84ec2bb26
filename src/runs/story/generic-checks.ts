import { parseManifest } from '../base-scripts.ts';

/** The top of a repository. */
export interface Stack {
  files: string[];
  packageJson: string | undefined;
}

const installs: [lockfile: string, manager: string, words: string][] = [
  ['pnpm-lock.yaml', 'pnpm', 'install --frozen-lockfile'],
  ['yarn.lock', 'yarn', 'install --frozen-lockfile'],
  ['bun.lock', 'bun', 'install --frozen-lockfile'],
  ['bun.lockb', 'bun', 'install --frozen-lockfile'],
  ['package-lock.json', 'npm', 'ci'],
];

/** The commands for each stack that the files show. */
export function genericChecks({ files, packageJson }: Stack): string[][] {
  const has = (name: string): boolean => files.includes(name);
  const stacks = [
    has('Cargo.toml') && ['cargo test'],
    packageJson !== undefined && nodeChecks(files, packageJson),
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

function nodeChecks(files: string[], packageJson: string): string[] | false {
  const scripts = parseManifest(packageJson)?.scripts ?? {};
  const names = ['lint', 'typecheck', 'build', 'test'].filter(
    (name) => scripts[name] && !scripts[name].includes('no test specified'),
  );
  const [, manager = 'npm', words = 'install --no-package-lock'] =
    installs.find(([lockfile]) => files.includes(lockfile)) ?? [];
  return names.length > 0 && [`${manager} ${words}`, ...names.map((name) => `${manager} run ${name}`)];
}
