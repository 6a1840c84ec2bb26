import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

plt.rcParams.update({"font.size": 11, "axes.spines.top": False, "axes.spines.right": False})
magnitudes = pd.read_csv("earthquakes.csv").magnitude.round(1)
fits = pd.read_csv("b-values.csv").set_index("cutoff")

figure, axes = plt.subplots(figsize=(4, 3.2), layout="constrained")
steps = np.sort(magnitudes.unique())
axes.semilogy(steps, [(magnitudes >= step).sum() for step in steps], "o", ms=3, color="#0072b2")
line = np.array([3, steps.max()])
axes.semilogy(line, fits.events[5] * 10 ** (-fits.b[5] * (line - 5)), color="#d55e00")
axes.set(xlabel="Magnitude", ylabel="Events this large or larger")
figure.savefig("counts.png", dpi=200)

figure, axes = plt.subplots(figsize=(4, 3.2), layout="constrained")
axes.errorbar(fits.index, fits.b, fits.high - fits.b, fmt="o", color="#0072b2")
axes.axhline(1, color="grey", ls="--", lw=1)
axes.set(xlabel="Smallest magnitude used", ylabel="b-value")
figure.savefig("b-values.png", dpi=200)
