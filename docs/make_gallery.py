"""Render the images in docs/gallery: python docs/make_gallery.py. The diagrams use the font Nimbus Sans."""

import contextlib
import io
import runpy
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import pyplot
from PIL import Image
from playwright.sync_api import sync_playwright
from sklearn.datasets import load_iris

import treelearn as tl

OUTPUT_DIRECTORY = Path(__file__).with_name("gallery")
X = tl.read_table(OUTPUT_DIRECTORY.parents[1] / "examples" / "mlc_churn.csv")
y = X.pop("churn")
training_data = (X[:3500], y[:3500])
test_data = (X[3500:], y[3500:])

small_tree = tl.TreeClassifier(max_leaf_nodes=7).fit(X, y)
small_tree.draw(OUTPUT_DIRECTORY / "churn.png", X, y)
small_tree.draw(OUTPUT_DIRECTORY / "publication.png", style="publication", dpi=200)
small_tree.draw(OUTPUT_DIRECTORY / "path.png", direction="right", highlight=X.iloc[10])
for name, max_terms in (("plain", 1), ("oblique", 3)):
    tl.TreeClassifier(max_terms=max_terms, max_leaf_nodes=8).fit(X, y).draw(OUTPUT_DIRECTORY / f"{name}.png", X, y)

editor = tl.TreeClassifier().edit(X, y)
domestic_node, international_node = editor.split(0, "international_plan", groups=[["no"], ["yes"]])
children = editor.split(domestic_node, "number_customer_service_calls", cuts=[1, 3])
editor.grow(children[0], max_leaf_nodes=3, exclude=["total_day_charge"])
editor.label(international_node, "Calls abroad", decision="yes")
editor.model.draw(OUTPUT_DIRECTORY / "steered.png", X, y)

with contextlib.redirect_stdout(io.StringIO()):
    weather = runpy.run_path(str(OUTPUT_DIRECTORY.parents[1] / "examples" / "weather.py"))
tl.ID3Classifier().fit(weather["X"], weather["y"]).draw(OUTPUT_DIRECTORY / "textbook.png")

iris = load_iris(as_frame=True)
species = pd.Series(iris.target_names[iris.target], name="species")
tl.C45Classifier().fit(iris.data, species).draw(OUTPUT_DIRECTORY / "iris.png", iris.data, species)

rng = np.random.default_rng(0)
region = rng.integers(40, size=60_000)
spend = rng.normal(size=60_000)
noise = rng.normal(size=60_000)
X_large = pd.DataFrame({"Регион (sales region)": [f"Район {code}" for code in region]})
X_large["average_monthly_spend_before_discounts"] = spend
class_codes = (region % 3 * 9 + 2.5 * spend + noise).astype(int) % 26
y_large = pd.Series([chr(ord("A") + code) for code in class_codes], name="segment")
tl.TreeClassifier(pruning=None).fit(X_large, y_large).draw(OUTPUT_DIRECTORY / "folded.png", max_depth=3)

tl.NumericHierarchy(X["total_day_minutes"], y, "mdlp", 2).to_graphviz().render(
    outfile=OUTPUT_DIRECTORY / "hierarchy.png"
)

model = tl.TreeClassifier().fit(*training_data)
discretizer = tl.Discretizer({"total_day_minutes": [150, 200, 240, 270]}).fit(*training_data)
column_pair = ["total_day_minutes", "total_eve_minutes"]
plots = {
    "attribute_gains": lambda: tl.plots.attribute_gains(X, y, top=12),
    "entropy_chart": lambda: tl.plots.entropy_chart(X, y, "total_day_minutes"),
    "cuts": lambda: tl.plots.cuts(X, y, "total_day_minutes", ["mdlp", "modl", "equal_width"]),
    "segmentation": lambda: tl.plots.segmentation(tl.TreeClassifier(max_terms=2).fit(X[column_pair], y), X, y),
    "bins": lambda: tl.plots.bins(discretizer, "total_day_minutes", *test_data),
    "laplace": tl.plots.laplace,
    "pruning_curve": lambda: tl.plots.pruning_curve(model),
    "gains": lambda: tl.plots.gains(model, *test_data),
    "roc": lambda: tl.plots.roc(model, *test_data),
    "precision_recall": lambda: tl.plots.precision_recall(model, *test_data),
    "calibration": lambda: tl.plots.calibration(model, *test_data),
}
for name, draw_plot in plots.items():
    draw_plot()
    pyplot.savefig(OUTPUT_DIRECTORY / f"{name}.png", dpi=90)
    pyplot.close()


with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
    report_path = Path(directory, "report.html")
    tl.TreeClassifier(max_leaf_nodes=10).fit(X, y).report(report_path, X, y)
    page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
    page.goto(report_path.as_uri())
    page.screenshot(
        path=OUTPUT_DIRECTORY / "report.png", full_page=True, clip={"x": 0, "y": 0, "width": 1280, "height": 1290}
    )

    diagram_path = Path(directory, "tree.html")
    tl.TreeClassifier().fit(X, y).draw(diagram_path, X, y)
    page.emulate_media(reduced_motion="reduce")
    page.goto(diagram_path.as_uri())
    page.locator(".is-leaf .card", has_text="predicts yes").last.click()
    for button in ("#toggle-menu", "#fold-to-fit", "#toggle-menu", "#fit"):
        page.click(button)
    page.screenshot(path=OUTPUT_DIRECTORY / "interactive.png")

for path in OUTPUT_DIRECTORY.glob("*.png"):
    with Image.open(path) as image:
        if image.mode != "P":  # A palette of 256 colors makes the file about a third as large.
            image.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(path, optimize=True)
