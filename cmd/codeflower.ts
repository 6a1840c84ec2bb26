#!/usr/bin/env node
import { loadBundle, showBuiltHelp } from '../src/cli/load-bundle.ts';

if (!showBuiltHelp()) loadBundle('./main.js');
