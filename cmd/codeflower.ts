#!/usr/bin/env node
import { loadBundle } from '../src/cli/load-bundle.ts';

loadBundle('./main.js');
