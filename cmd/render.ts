import { serveRenderJob } from '../src/report/body/write-body.ts';

serveRenderJob();
