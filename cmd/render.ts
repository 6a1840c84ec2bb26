import { serveRenderJob } from '../src/report/body/serve.ts';

serveRenderJob();
