import json

import pandas as pd

with open("/data/input/data/earthquakes.json") as file:
    features = json.load(file)["features"]

events = pd.DataFrame(
    {
        "time": pd.to_datetime(feature["properties"]["time"], unit="ms").strftime("%Y-%m-%d %H:%M"),
        "place": feature["properties"]["place"],
        "magnitude": feature["properties"]["mag"],
        **dict(zip(["longitude", "latitude", "depth"], feature["geometry"]["coordinates"])),
        "type": feature["properties"]["type"],
    }
    for feature in features
).sort_values("magnitude", ascending=False)

is_quake = events.type == "earthquake"
events[is_quake].drop(columns="type").to_csv("earthquakes.csv", index=False)
events[~is_quake].to_csv("left-out.csv", index=False)
print(f"{is_quake.sum()} earthquakes, {(~is_quake).sum()} other events")
