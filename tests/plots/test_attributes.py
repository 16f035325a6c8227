"""The charts of features and their cut points."""

import pytest
from matplotlib.text import Text

import treelearn as tl
from tests.plots.helpers import create_long_name_table
from tests.tables import create_markup_table


def test_attribute_gains_match_ranking(churn, ax):
    assert tl.plots.attribute_gains(*churn, top=5, ax=ax) is ax
    assert [bar.get_width() for bar in ax.patches] == tl.rank_attributes(*churn)["gain"].head().tolist()


def test_entropy_chart_area_equals_conditional_entropy(churn, ax):
    X, y = churn
    bars = tl.plots.entropy_chart(X, y, "international_plan", ax=ax).patches
    expected = tl.entropy(y) - tl.information_gain(X["international_plan"], y)
    assert sum(bar.get_width() * bar.get_height() for bar in bars) == pytest.approx(expected)


def test_cuts_draws_one_panel_per_method(churn):
    panels = tl.plots.cuts(*churn, "total_day_minutes", ["mdlp", "equal_width"])
    lines = panels[0].figure.axes[2].collections[0].get_segments()
    assert [line[0, 0] for line in lines] == tl.Discretizer("mdlp").fit(*churn).cuts_["total_day_minutes"].tolist()
    assert panels[1].get_title("left") == "equal_width: 5 bins"


@pytest.mark.filterwarnings("ignore:Glyph")
def test_markup_is_escaped(ax):
    tl.plots.attribute_gains(*create_markup_table(), ax=ax).figure.canvas.draw()
    assert {r"\$x^2\$", "a<b>&c", "end\\", "한국어"} <= {text.get_text() for text in ax.findobj(Text)}


def test_truncated_names_stay_distinct(ax):
    tick_labels = tl.plots.attribute_gains(*create_long_name_table(), ax=ax).get_yticklabels()
    assert len({label.get_text() for label in tick_labels}) == 2
