"""Draw symptoms.png again: python docs/images/symptoms.py"""

from pathlib import Path

from matplotlib.figure import Figure

from lpsdsl import compile_model

examples = Path(__file__).resolve().parents[2] / "examples"
fit = compile_model(examples / "symptoms.bm", examples / "symptoms.csv").fit(select="ebic")

figure = Figure((11, 4.8), layout="constrained")
network, heatmap = (half.subplots() for half in figure.subfigures(1, 2, width_ratios=[1.1, 1]))
fit.plot("network", ax=network)
fit.plot("heatmap", ax=heatmap)
figure.savefig(Path(__file__).with_suffix(".png"), dpi=130, metadata={"Software": None})
