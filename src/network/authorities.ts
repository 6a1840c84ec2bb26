import { existsSync } from 'node:fs';
import type { SecureContext } from 'node:tls';
import { textIn } from '../paths/look.ts';

/** Options for a connection over TLS. */
export interface Trust {
  secureContext?: SecureContext;
}

/** How an institution names the bundle with its own certificate authority. */
export const bundleVariables = ['SSL_CERT_FILE', 'NODE_EXTRA_CA_CERTS', 'REQUESTS_CA_BUNDLE', 'CURL_CA_BUNDLE'];
const systemBundles = ['/etc/ssl/certs/ca-certificates.crt', '/etc/pki/tls/certs/ca-bundle.crt', '/etc/ssl/cert.pem'];

/** All that this machine trusts, as PEM. Only the certificates are taken: such a file can contain a private key too. */
export async function hostAuthorities(): Promise<string> {
  const { rootCertificates } = await import('node:tls');
  const files = [systemBundles.find(existsSync), ...bundleVariables.map((name) => process.env[name])];
  // A variable that is left over from another machine must not stop what the other bundles allow.
  const text = [...files.map(textIn), ...rootCertificates].join('\n');
  const found = text.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  // Bundles repeat each other, in lines of other lengths.
  const distinct = new Map(found.map((certificate) => [certificate.replace(/\s/g, ''), `${certificate}\n`]));
  return [...distinct.values()].join('');
}

export async function hostTrust(): Promise<Trust> {
  const { createSecureContext } = await import('node:tls');
  return { secureContext: createSecureContext({ ca: await hostAuthorities() }) };
}

export function isBundleNamed(): boolean {
  return bundleVariables.some((name) => process.env[name]);
}

/** Programs differ in the variable that they read. */
export function trustVariables(bundle: string): Record<string, string> {
  const names = [...bundleVariables, 'GIT_SSL_CAINFO', 'CONDA_SSL_VERIFY', 'MAMBA_SSL_VERIFY'];
  return Object.fromEntries(names.map((name) => [name, bundle]));
}
