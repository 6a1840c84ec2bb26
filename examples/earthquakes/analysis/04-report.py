import os
from pathlib import Path

import pandas as pd

here = Path.cwd()
quakes, others = pd.read_csv("earthquakes.csv"), pd.read_csv("left-out.csv")
fits = pd.read_csv("b-values.csv").set_index("cutoff")
best, low = fits.loc[5], fits.loc[2.5]
small = quakes[quakes.magnitude < 2.5]
in_america = (small.longitude.between(-180, -60) & (small.latitude > 15)).mean()
# The sentences are fixed, so they must not be printed over numbers that say something else.
assert best.low < 1 < best.high and low.high < 0.6 and in_america > 0.95
scripts = "\n".join(f"```script\nfile: {path}\n```" for path in sorted(here.glob("0[123]-*.py")))

sections = {
    "01-findings": f"""# A week of earthquakes is complete only from about magnitude 5

From magnitude 5 up, the counts follow the Gutenberg–Richter law with **b = {best.b:.2f}** (95% CI {best.low:.2f} to
{best.high:.2f}), which agrees with the usual value of 1. Below that, the feed misses most of the world (@fig-map), and a
fit from 2.5 up gives a misleading {low.b:.2f}. The threshold was read from @fig-b, so take it as rough.

```numbers
{len(quakes):,} | earthquakes in the week
{best.events:.0f} | of magnitude 5 or more
{best.b:.2f} | b-value from there up
{in_america:.0%} | of those under 2.5 are in or near the United States
```

```explorer
file: {here}/earthquakes.csv
id: fig-map
x: longitude
y: latitude
label: place
cutoff: magnitude >= 4
cutoff: depth < 300
caption: Where the earthquakes were. Drag the magnitude down, and nearly all that appear are in or near the United States.
```

> [!NOTE]
> This is a demonstration with a scripted model. The analysis and its wording were fixed beforehand. Claude Code ran the
> scripts in a sandbox, and they computed every number. The tokens and the cost are made up.
""",
    "02-data": f"""## Data

The U.S. Geological Survey's feed[^usgs] lists {len(quakes) + len(others):,} events from {quakes.time.min()[:10]} to
{quakes.time.max()[:10]}. I left out {len(others)} blasts and explosions. @tbl-events has the rest, with depths in km.

```table
file: {here}/earthquakes.csv
id: tbl-events
columns: time, place, magnitude, depth
caption: The earthquakes, largest first.
```

[^usgs]: Public domain. This copy is from the npm package vega-datasets.
""",
    "03-methods": rf"""## Methods

The law says that $\log_{{10}} N = a - bM$, where $N$ counts the events of magnitude $M$ or more. Above a cut-off $M_c$,
with magnitudes in steps of $\Delta = 0.1$, the maximum-likelihood estimate is

$$
\hat b = \frac{{\log_{{10}} e}}{{\bar M - (M_c - \Delta / 2)}}
$$

and its standard error is $\hat b / \sqrt{{n}}$. To repeat the analysis, run the scripts in order.

{scripts}
""",
    "04-results": f"""## Results

The counts bend away from the line below magnitude 5 (@fig-counts). The estimate rises with the cut-off, as it does
when small events are missed.

![Counts, with the line that was fitted from 5 up.]({here}/counts.png){{#fig-counts}}
![The b-value at each cut-off, with its 95% interval.]({here}/b-values.png){{#fig-b}}

::: tabs
### Estimates

```table
file: {here}/b-values.csv
digits: 3
caption: The b-value at each cut-off, with its 95% interval.
```

### Magnitudes

```chart
type: histogram
file: {here}/earthquakes.csv
x: magnitude
caption: Two peaks, as from dense regional networks and a sparse global one.
```
:::
""",
    "05-limits": f"""## Limits

> [!WARNING]
> The estimate rests on {best.events:.0f} events of one week. Aftershocks were not removed, so its interval is too narrow.

The feed mixes several scales of magnitude, and I did not convert them. A year of a reviewed catalogue would settle both points.
""",
}

for name, markdown in sections.items():
    Path(os.environ["CODEFLOWER_REPORT"], f"{name}.md").write_text(markdown)
print(f"The feed is complete from about magnitude 5, with b = {best.b:.2f} from there up.")
