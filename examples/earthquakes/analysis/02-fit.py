import numpy as np
import pandas as pd

STEP = 0.1
magnitudes = pd.read_csv("earthquakes.csv").magnitude.round(1)


def fit(cutoff):
    """The maximum-likelihood b-value, corrected for magnitudes that come in steps."""
    above = magnitudes[magnitudes >= cutoff]
    b = np.log10(np.e) / (above.mean() - (cutoff - STEP / 2))
    margin = 1.96 * b / np.sqrt(len(above))
    return {"cutoff": cutoff, "events": len(above), "b": b, "low": b - margin, "high": b + margin}


pd.DataFrame(map(fit, np.arange(1, 5.1, 0.5))).to_csv("b-values.csv", index=False)
