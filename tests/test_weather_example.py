"""examples/weather.py prints the published values of each step."""

import re
import runpy

from tests.tables import ROOT


def test_weather_example_prints_reference_values(capsys):
    runpy.run_path(ROOT / "examples" / "weather.py", run_name="__main__")
    _, entropy, gain, splits, tree, rules, laplace, smoothed_tree = re.split(r"\n\n\d\. ", capsys.readouterr().out)
    assert "= 0.940 bits" in entropy
    assert "sunny: 5/14 of the rows, entropy 0.971" in gain
    assert gain.endswith("= 0.247")
    chosen_splits = [(row[0], row[3]) for row in map(str.split, splits.splitlines()) if row[-1] == "True"]
    assert chosen_splits == [("outlook", "0.247"), ("windy", "0.971"), ("humidity", "0.971")]
    assert tree.count("probability 100%") == rules.count("probability 100%") == 5
    assert re.findall(r"probability (\d+)%", smoothed_tree) == ["83", "80", "75", "80", "75"]
    assert rules.count("outlook = ") == 5
    estimates = sorted(tuple(map(float, line.split()[1:])) for line in laplace.splitlines()[2:])
    assert estimates == [(2, 0, 0, 0.25), (2, 2, 1, 0.75), (3, 0, 0, 0.2), (3, 3, 1, 0.8), (4, 4, 1, 0.833)]
