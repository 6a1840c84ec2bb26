import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { BuildOptions } from 'esbuild';
import { zipSync } from 'fflate';
import project from '../package.json' with { type: 'json' };
import manifest from '../src/vscode/manifest.json' with { type: 'json' };
import { build, noticesFor, noticesName, sourcesOf } from './notices.ts';

/** A .vsix is a zip file with two lists. Microsoft's vsce, which writes one too, needs Node 22. */
export async function buildExtension(common: BuildOptions, directory: string): Promise<void> {
  const { outputFiles, metafile } = await build({
    ...common,
    entryPoints: ['src/vscode/extension.ts'],
    external: ['vscode'],
    write: false,
    metafile: true,
  });
  const files = Object.entries({
    '[Content_Types].xml': contentTypes,
    'extension.vsixmanifest': packageManifest,
    'extension/package.json': JSON.stringify({ ...manifest, version: project.version }, null, 2),
    [`extension/${manifest.main}`]: outputFiles[0]?.text ?? '',
    [`extension/${noticesName}`]: noticesFor(sourcesOf(metafile)),
  });
  const archive = zipSync(Object.fromEntries(files.map(([path, text]) => [path, Buffer.from(text)])));
  writeFileSync(join(directory, 'codeflower.vsix'), archive);
}

const contentTypes = `<?xml version="1.0" encoding="utf-8"?>
<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">
  <Default Extension=".cjs" ContentType="application/javascript"/>
  <Default Extension=".json" ContentType="application/json"/>
  <Default Extension=".txt" ContentType="text/plain"/>
  <Default Extension=".vsixmanifest" ContentType="text/xml"/>
</Types>`;

const packageManifest = `<?xml version="1.0" encoding="utf-8"?>
<PackageManifest Version="2.0.0" xmlns="http://schemas.microsoft.com/developer/vsx-schema/2011">
  <Metadata>
    <Identity Language="en-US" Id="${manifest.name}" Version="${project.version}" Publisher="${manifest.publisher}"/>
    <DisplayName>${manifest.name}</DisplayName>
    <Description>${manifest.description}</Description>
  </Metadata>
  <Installation><InstallationTarget Id="Microsoft.VisualStudio.Code"/></Installation>
  <Dependencies/>
  <Assets><Asset Type="Microsoft.VisualStudio.Code.Manifest" Path="extension/package.json" Addressable="true"/></Assets>
</PackageManifest>`;
