import { once } from 'node:events';
import { request } from 'node:http';
import { createServer } from 'node:net';
import { text } from 'node:stream/consumers';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { isAllowed, lineFor, mayLeadTo, normalHost, parseAllowlist, presets } from '../../src/network/allowlist.ts';
import { closedRequest } from '../../src/network/gateway.ts';
import { hostFor } from '../../src/network/outward.ts';
import { allowlistProxy } from '../../src/network/proxy.ts';
import { UserError } from '../../src/text/user-error.ts';
import { webHost } from '../support/web-host.ts';

const seeded = { seed: 1, numRuns: 300 };
const list = (lines) => parseAllowlist(lines, 'list');
const allows = (lines, host, port = 443) => isAllowed(list(lines), { host: normalHost(host), port });

test.each([
  ['example.org', 'EXAMPLE.org.', 443, true],
  ['example.org', 'example.org', 22, false],
  ['example.org', 'www.example.org', 443, false],
  ['example.org:8080', 'example.org', 443, false],
  ['*.example.org', 'a.b.example.org', 80, true],
  ['*.example.org', 'example.org', 443, false],
  ['*.example.org', 'evilexample.org', 443, false],
  ['*.example.org', 'a.example.org.evil.test', 443, false],
  ['bücher.example', 'xn--bcher-kva.example', 443, true],
  ['HTTPS://Example.org:8443/a/b?c', 'example.org', 8443, true],
  ...['0xc0000207', '3221225991', '0300.0.2.7', '192.0.519', '[::ffff:192.0.2.7]', '[::FFFF:C000:207]'].map((host) => [
    '192.0.2.7',
    host,
    443,
    true,
  ]),
  ['2001:db8::1', '[2001:0DB8:0:0::1]', 443, true],
  ['@HuggingFace', 'us.aws.cdn.hf.co', 443, true],
])('with %s, %s on port %i is allowed: %s', (line, host, port, expected) => {
  expect(allows(line, host, port)).toBe(expected);
});

test.each([
  '*',
  '*.',
  'a b',
  '10.0.0.0/8',
  'a..b',
  'a:0',
  'a:70000',
  '@nothing',
  '*.1.2.3.4',
  'a.*.b',
  'a,b',
  'ftp://a',
])('the line %s is an error with its number', (line) =>
  expect(() => list(`ok.example\n\n${line}`)).toThrow(/^list, line 3: /),
);

test('every preset parses', () => {
  for (const [name, hosts] of presets) expect(list(`@${name}`)).toHaveLength(hosts.length);
});

test('a list means the same however it was saved', () => {
  const line = fc.record({
    host: fc.domain(),
    isUpper: fc.boolean(),
    form: fc.constantFrom('%', ' %\t# why', 'https://%/a', '%.'),
  });
  fc.assert(
    fc.property(fc.array(line), fc.constantFrom('\n', '\r\n', '\r', '\n \n'), (lines, newline) => {
      const saved = lines.map(({ host, isUpper, form }) => form.replace('%', isUpper ? host.toUpperCase() : host));
      expect(list(saved.join(newline))).toEqual(list(lines.map(({ host }) => host).join('\n')));
    }),
    seeded,
  );
});

test('any text is a list or a clear error, and the line that a refusal names allows its target', () => {
  fc.assert(
    fc.property(fc.string({ unit: fc.constantFrom(...'*.:/[]@#a1fé \n') }), (lines) => {
      try {
        list(lines);
      } catch (error) {
        expect(error).toBeInstanceOf(UserError);
      }
    }),
    seeded,
  );
  const host = fc.oneof(
    fc.domain(),
    fc.ipV4(),
    fc.ipV6().map((address) => `[${address}]`),
  );
  fc.assert(
    fc.property(host, fc.oneof(fc.constant(443), fc.integer({ min: 1, max: 65_535 })), (spelling, port) => {
      fc.pre(normalHost(spelling) !== undefined);
      expect(allows(lineFor({ host: normalHost(spelling), port }), spelling, port)).toBe(true);
    }),
    seeded,
  );
});

test.each([
  ...['127.0.0.1', '0.0.0.0', '10.1.2.3', '172.16.0.1', '192.168.1.1', '169.254.1.1', '100.64.0.1', '224.0.0.1'],
  ...['::1', '::', 'fe80::1', 'fd00::1', '::ffff:10.0.0.1', '64:ff9b::a00:1', '2002:a00:1::', '::a00:1'],
])('a name leads to %s only if that name or address is listed', (address) => {
  const target = { host: 'a.example.org', port: 443 };
  const leads = (lines) => mayLeadTo(list(lines), target, address);
  expect(['*.example.org', `*.example.org\n${address}`, 'a.example.org', 'a.example.org:22'].map(leads)).toEqual([
    false,
    true,
    true,
    false,
  ]);
});

test('a name below a wildcard leads to a public address', () => {
  for (const address of ['93.184.215.14', '2606:2800::1', '64:ff9b::5db8:d70e'])
    expect(mayLeadTo(list('*.example.org'), { host: 'a.example.org', port: 443 }, address)).toBe(true);
});

test('the proxy looks up only an allowed name, once, and connects to the address that it checked', async () => {
  const host = await webHost('127.0.0.1');
  const lookedUp = [];
  const proxy = allowlistProxy({
    entries: async () => list(`exact.invalid:${host.port}\n*.wild.invalid:${host.port}`),
    onDenied() {},
    resolve: async (name) => lookedUp.push(name) && [{ address: host.address, family: 4 }],
  });
  const server = createServer(proxy).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  const get = async (name) => {
    const options = { host: '127.0.0.1', port: server.address().port, agent: false };
    return text((await once(request({ ...options, path: `http://${name}:${host.port}/` }).end(), 'response'))[0]);
  };
  expect(await get('exact.invalid')).toBe('hello\n');
  expect(await get('a.wild.invalid')).toContain('leads to a private address');
  expect(await get('patient-17.other.invalid')).toContain('not on the allowlist');
  expect([lookedUp, host.requests.length]).toEqual([['exact.invalid', 'a.wild.invalid'], 1]);
});

const url = 'https://example.org/a';
const saying = (...content) => ({ messages: [{ role: 'user', content }] });
const close = (body) => JSON.parse(closedRequest(Buffer.from(JSON.stringify(body))).toString());

test.each([
  { tools: [{ type: 'web_search_20250305', name: 'web_search' }] },
  { tools: [{ type: 'code_execution_20250825' }] },
  { tools: [{ type: 'mcp', server_label: 'a' }] },
  { tools: [{ type: 'namespace', tools: [{ type: 'web_search' }] }] },
  { Tools: [{ TYPE: 'web_search' }] },
  { tools: [{ type: ['function'] }] },
  { input: [{ type: 'additional_tools', tools: [{ type: 'web_search' }] }] },
  { mcp_servers: [{ name: 'a' }] },
  { web_search_options: {} },
  { model: 'some/model:online' },
  { model: 'gpt-4o-search-preview' },
  { model: 'o3-deep-research' },
  saying({ type: 'image', source: { type: 'url', url } }),
  saying({ type: 'tool_result', content: [{ type: 'document', source: { type: 'url', url } }] }),
  saying({ type: 'image_url', image_url: { url } }),
  { input: [{ content: [{ type: 'input_file', file_url: url }] }] },
  [],
])('an isolated gateway refuses %j', (body) => expect(() => close(body)).toThrow('the gateway refuses'));

test.each([
  saying({ type: 'text', text: `See ${url}` }, { type: 'tool_use', name: 'Fetch', input: { url } }),
  saying({ type: 'image_url', image_url: { url: 'data:image/png;base64,AAAA' } }),
  { tools: [{ name: 'Fetch', input_schema: { properties: { url: { type: 'string' }, tools: { type: 'array' } } } }] },
  { tools: [{ type: 'function', name: 'web_search' }] },
  { model: 'research-gpt' },
])('an isolated gateway passes %j', (body) => expect(close(body)).toEqual(body));

test('a repeated key reaches the service only as it was checked', () => {
  expect(closedRequest(Buffer.from('{"tools":[{"type":"web_search"}],"tools":[]}')).toString()).toBe('{"tools":[]}');
});

// Only the rule is asked: no connection is made.
test.each(['169.254.169.254', '169.254.170.2', '::ffff:169.254.169.254', 'FD00:EC2:0::254', '100.100.100.200'])(
  "the open network leaves out %s, where a cloud hands out the host's credentials",
  async (address) => expect(await hostFor({ address, port: 80 }, [])).toBeUndefined(),
);
