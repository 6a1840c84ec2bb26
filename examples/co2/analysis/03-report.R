here <- getwd()
readings <- read.csv("readings.csv")
decades <- read.table("decades.tsv")
season <- read.csv("season.csv")
fit <- lm(ppm ~ I(year / 10), read.csv("growth.csv"))
speedup <- c(coef(fit)[2], confint(fit)[2, ])
# The sentences are fixed, so they must not be printed over numbers that say something else.
stopifnot(speedup[2] > 0, decades["2010s", "growth"] > 2.5 * decades["1960s", "growth"])

section <- function(name, template, ...) {
  text <- gsub("HERE", here, sprintf(template, ...), fixed = TRUE)
  writeLines(text, file.path(Sys.getenv("CODEFLOWER_REPORT"), paste0(name, ".md")))
}

section("01-findings", r"(# Carbon dioxide rises almost three times as fast as in the 1960s

The rise is speeding up. Each decade, the yearly growth has gone up by **%.2f ppm** (95%% CI %.2f to %.2f). The direction
is certain; whether the growth itself follows a straight line is not (@fig-growth).

```numbers
%.2f ppm | a year in the 1960s
%.2f ppm | a year in the 2010s
%.1f ppm | from the seasonal peak to the trough
```

```chart
type: line
file: HERE/readings.csv
id: fig-curve
x: date
y: measured, adjusted
y-label: Carbon dioxide (ppm)
caption: The monthly readings, as measured and with the seasons taken out.
```

> [!NOTE]
> This is a demonstration with a scripted model. The analysis and its wording were fixed beforehand. Claude Code ran the
> scripts in a sandbox, and they computed every number. The tokens and the cost are made up.
)", speedup[1], speedup[2], speedup[3], decades["1960s", "growth"], decades["2010s", "growth"], diff(range(season$ppm)))

section("02-data", r"(## Data and methods

There are %d monthly readings, from %d to %d (@fig-curve). They are the Scripps CO2 Program's, under CC BY 4.0, from the
npm package vega-datasets. A year's growth is $g_t = \bar c_t - \bar c_{t-1}$, where $\bar c$ is the yearly mean of the
adjusted readings. I used the six whole decades.

```script
file: HERE/01-fit.R
```
```script
file: HERE/02-plot.R
```
)", nrow(readings), min(readings$year), max(readings$year))

section("03-results", r"(## Results

![Growth in each year, with a straight line and its 95%% interval.](HERE/growth.png){#fig-growth}

```table
file: HERE/decades.tsv
digits: 3
caption: Mean growth in ppm a year, with its 95%% interval.
```

The seasonal cycle peaks in %s and is lowest in %s (@fig-season).

```chart
type: bar
file: HERE/season.csv
id: fig-season
x: month
y: ppm
caption: The mean difference between measured and adjusted readings.
```
)", month.name[which.max(season$ppm)], month.name[which.min(season$ppm)])

section("04-limits", r"(## Limits

- The intervals take years as independent, so they may be too narrow.
- This is one station, and a few months of its early years are missing.
)")

cat(sprintf("Yearly growth has gone up by %.2f ppm in each decade.\n", speedup[1]))
