"""Forecast two years of airline passengers from a trend, a season and what the last month showed.

Run with a path to save the figure there; without one, it is shown.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

import bayeslin as bl

data = pd.read_csv(Path(__file__).parent / "data" / "passengers.csv", parse_dates=["date"])
past, future = data[data.date < "1959"], data[data.date >= "1959"]

fit = bl.fit("log(passengers) ~ s(date) + s(date, period=365.25)", past, noise=bl.AR1("date"))
forecast = fit.predictive(future, original_scale=True)
lower, upper = forecast.interval().T
print(fit)
print(f"December 1960: {forecast.median[-1]:.0f} thousand ({lower[-1]:.0f} to {upper[-1]:.0f})")

figure, ax = plt.subplots(figsize=(7.5, 4), layout="constrained")
ax.plot(data.date, data.passengers, ".", color="#30343a", label="what happened")
ax.plot(future.date, forecast.median, color="#0072b2", label="forecast from 1958")
ax.fill_between(future.date, lower, upper, color="#0072b2", alpha=0.2, label="95% interval")
ax.set(ylabel="Passengers a month, in thousands")
ax.spines[["top", "right"]].set_visible(False)
ax.legend(frameon=False)

if len(sys.argv) > 1:
    figure.savefig(sys.argv[1])
else:
    plt.show()
