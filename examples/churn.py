"""Summarize a churn table for a manager: a small tree, its rules and profit on held-out customers, and whom to call.

python examples/churn.py                        # the churn table in this directory
python examples/churn.py customers.csv Churn    # any table, and its target column
"""

import argparse
import sys
import textwrap
import warnings
from pathlib import Path

import pandas as pd
from sklearn.model_selection import train_test_split

import treelearn as tl

MAX_LEAF_COUNT = 7  # The diagram fits on one page.
MAX_LINE_WIDTH = 110


def print_wrapped(text: str) -> None:
    """Print `text`, wrapped to `MAX_LINE_WIDTH`."""
    print(textwrap.fill(text, MAX_LINE_WIDTH, subsequent_indent=" " * 6, break_on_hyphens=False))


def print_subtree(nodes: pd.DataFrame, node: int, churn_class: str) -> None:
    """Print one line for `node` of the node table, and then its descendants."""
    row = nodes.loc[node]
    description = "|   " * (row["depth"] - 1) + row["condition"] if row["depth"] else "all customers"
    probability = f"{row[f'probability_{churn_class}']:.0%}" if row["is_leaf"] else ""
    counts = f"{row['row_count']:9,.0f} {row[f'count_{churn_class}']:8,.0f}"
    print_wrapped(f"{f'#{node}':5} {counts} {probability:>12}   {description}")
    for child in nodes.query("parent == @node").index:
        print_subtree(nodes, child, churn_class)


if hasattr(sys.stdout, "reconfigure"):
    sys.stdout.reconfigure(encoding="utf-8")  # Windows code pages lack characters that rules contain, such as ≤.

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("table", nargs="?", default=Path(__file__).with_name("mlc_churn.csv"))
parser.add_argument("target", nargs="?", help="the column to predict; by default the last")
parser.add_argument("--churned", help="the class that means churn; by default the minority class")
parser.add_argument("--picture", default="churn_tree.svg", help="the .svg, .png or .pdf file to write")
parser.add_argument("--calls", default="churn_calls.csv", help="the CSV file of customers to call")
parser.add_argument("--value", type=float, default=500, help="the value of a retained customer")
parser.add_argument("--contact-cost", type=float, default=50, help="the cost of a call, with its offer")
parser.add_argument("--success-rate", type=float, default=0.3, help="the fraction of churners whom a call retains")
arguments = parser.parse_args()

X = tl.read_table(arguments.table)
target = arguments.target or X.columns[-1]
if target not in X:
    parser.error(f"there is no column {target!r}; the table has {', '.join(X.columns)}")
X = X.dropna(subset=target)
y = X.pop(target).astype(str)
churn_class = arguments.churned or y.value_counts().idxmin()

X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)
with warnings.catch_warnings(record=True) as notes:  # Such as an excluded identifier column.
    model = tl.TreeClassifier(max_leaf_nodes=MAX_LEAF_COUNT).fit(X_train, y_train)
print(f"Of {len(X):,} customers, {(y == churn_class).mean():.1%} churned ({target} = {churn_class}).")
print(f"The tree was trained on {len(X_train):,} of them. The other {len(X_test):,} were held out to test it.")
print(
    f"Its held-out accuracy is {model.score(X_test, y_test):.1%}, "
    f"against {(y_test == y_train.mode()[0]).mean():.1%} for always predicting the most common class."
)

print("\nWHO CHURNS: the training customers by segment, as in the diagram\n")
print("      Customers  Churned  Probability   Segment")
print_subtree(model.get_node_table(), 0, churn_class)

# The segments are selected and ordered by their training rates, so their held-out rates and profits are unbiased.
curve = model.compute_profit_curve(
    X_test,
    y_test,
    value=arguments.value,
    contact_cost=arguments.contact_cost,
    success_rate=arguments.success_rate,
    target_class=churn_class,
)
campaign = curve[curve["is_selected"]]
if model.get_n_leaves() == 1:
    print("\nNo column predicts churn, so there is no call list.")
elif campaign.empty:
    print(f"\nNo segment is expected to repay a cost of {arguments.contact_cost:g} per call, so there is no call list.")
else:
    print("\nSEGMENTS WORTH CALLING, tested on the held-out customers")
    print("An expected rate is for new customers: it allows for the segment's selection on the training ones.\n")
    for segment in model.gains(X_test, y_test, target_class=churn_class).loc[campaign.index].itertuples():
        print_wrapped(f"{f'#{segment.Index}':5} if {segment.rule}")
        print(
            f"      then {segment.rate:.0%} churned ({segment.hits:,} of {segment.rows:,}), "
            f"{segment.lift:.1f} times the average; the tree expected {segment.expected_rate:.0%}"
        )
    print(
        f"\nSuppose that a call costs {arguments.contact_cost:g} and retains {arguments.success_rate:.0%} of the "
        f"churners, each worth {arguments.value:g}.\n"
        f"Calling the {campaign['row_count'].sum():,} held-out customers in these segments would have earned "
        f"{campaign['profit'].sum():,.0f}; calling all {len(X_test):,}, {curve['profit'].sum():,.0f}."
    )

    candidates = X[(y != churn_class) & pd.Series(model.apply(X), X.index).isin(campaign.index)]
    if candidates.empty:
        print("\nEveryone in these segments has already churned, so there is no call list.")
    else:
        print("\nWHOM TO CALL: the customers in these segments who have not churned, in this order\n")
        calls = model.select_top_rows(candidates, len(candidates), churn_class)
        calls.to_csv(arguments.calls, index_label="row")
        print("      Customers  Expected")
        for node, rates in calls.groupby("node", sort=False)["expected_rate"]:
            print(f"{f'#{node}':5} {len(rates):9,} {rates.mean():9.0%}")
        print(f"\nWrote {arguments.calls}: these {len(calls):,} customers, each with the reason.")

model.draw(arguments.picture, X_train, y_train, target_class=churn_class)
print(f"Wrote {arguments.picture}: the tree.")
for note in notes:
    print_wrapped(f"Note: {note.message}")
