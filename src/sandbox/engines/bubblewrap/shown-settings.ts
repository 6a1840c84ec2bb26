import { readdirSync } from 'node:fs';

const names = [
  // Programs and libraries
  ...['alternatives', 'ld.so.cache', 'ld.so.conf', 'ld.so.conf.d', 'os-release', 'debian_version', 'redhat-release'],
  // Names on the network
  ...['resolv.conf', 'hosts', 'host.conf', 'nsswitch.conf', 'gai.conf', 'services', 'protocols'],
  // Time, text and file types
  ...['localtime', 'timezone', 'locale.alias', 'terminfo', 'fonts', 'mime.types', 'magic', 'papersize'],
  // Languages and tools that do not start without their settings
  ...['R', 'perl', 'texmf', 'ghostscript', 'matplotlibrc', 'openmpi', 'crypto-policies'],
];
const versionedNames = /^(python3|java|ImageMagick|ld-musl)/;
/** The public halves only: private keys lie beside them. */
const certificates = [
  ...['ssl/certs', 'ssl/cert.pem', 'ssl/ca-bundle.pem', 'ssl/openssl.cnf', 'ca-certificates/extracted'],
  ...['pki/ca-trust', 'pki/java', 'pki/tls/cert.pem', 'pki/tls/openssl.cnf', 'pki/tls/certs/ca-bundle.crt'],
];
const generated = ['/var/lib/ca-certificates', '/var/lib/texmf', '/var/lib/ghostscript', '/var/cache/fontconfig'];

/** What software needs of /etc and /var. The rest holds secrets, all of which root could read. */
export function shownSettings(): string[] {
  const present = readdirSync('/etc').filter((name) => names.includes(name) || versionedNames.test(name));
  return [...[...present, ...certificates].map((name) => `/etc/${name}`), ...generated];
}
