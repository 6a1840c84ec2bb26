import { BarChart, LineChart, ScatterChart } from 'echarts/charts';
import {
  DataZoomInsideComponent,
  GridComponent,
  LegendComponent,
  MarkLineComponent,
  TooltipComponent,
} from 'echarts/components';
import { getInstanceByDom, init, use } from 'echarts/core';
import { CanvasRenderer } from 'echarts/renderers';
import type { ChartData } from '../shared/chart-data.ts';
import { layoutOf } from '../shared/chart-layout.ts';
import { chartOption, looks } from '../shared/chart-option.ts';

use([BarChart, LineChart, ScatterChart, CanvasRenderer]);
use([DataZoomInsideComponent, GridComponent, LegendComponent, MarkLineComponent, TooltipComponent]);

export const darkness = matchMedia('(prefers-color-scheme: dark)');

export function draw(area: HTMLElement, chart: ChartData, hasLegend = true): void {
  // Behind a tab, or in print. It is drawn when it has a width again.
  if (area.offsetWidth === 0) return;
  // A cut-off's histogram keeps its small size.
  if (!area.closest('.cutoffs')) area.style.height = `${layoutOf(chart, area.offsetWidth).height}px`;
  let drawing = getInstanceByDom(area);
  if (!drawing) {
    drawing = init(area);
    // The wheel and a finger scroll the page. Ctrl and the wheel, or two fingers, zoom.
    area.addEventListener('wheel', (event) => event.ctrlKey || event.stopPropagation(), {
      capture: true,
      passive: true,
    });
    area.addEventListener('touchmove', (event) => event.touches.length > 1 || event.stopPropagation(), {
      capture: true,
      passive: true,
    });
    area.ondblclick = () => drawing?.dispatchAction({ type: 'dataZoom', start: 0, end: 100 });
  }
  if (drawing.getWidth() !== area.clientWidth || drawing.getHeight() !== area.clientHeight) drawing.resize();
  const option = chartOption(chart, looks[darkness.matches ? 'dark' : 'light'], area.offsetWidth);
  drawing.setOption(hasLegend ? option : { ...option, legend: { show: false }, grid: { ...option.grid, top: 10 } });
}
