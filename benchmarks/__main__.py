"""Run a benchmark by name. Each prints Markdown tables."""

import argparse
import pkgutil
import sys

# Each module is imported on demand, because its peer libraries may not be installed.
BENCHMARKS = {
    "headline": "fitting:benchmark_large_table",
    "one_row": "fitting:benchmark_single_row_prediction",
    "unlimited": "fitting:benchmark_unlimited_depth",
    "shapes": "fitting:benchmark_table_shapes",
    "defaults": "fitting:benchmark_default_fit",
    "oblique": "fitting:benchmark_oblique_splits",
    "node_discretizers": "fitting:benchmark_local_discretizers",
    "editing": "fitting:benchmark_editor",
    "memory": "footprint:benchmark_memory",
    "startup": "footprint:benchmark_startup",
    "command_line": "footprint:benchmark_command_line",
    "exports": "footprint:benchmark_exports",
    "discretizer_speed": "discretizers:benchmark_discretizer_speed",
    "discretizer_quality": "discretizers:benchmark_discretizer_accuracy",
    "scorecard": "discretizers:benchmark_information_value",
    "credit": "discretizers:benchmark_credit_scoring",
    "features": "operations:benchmark_operations",
    "quality": "quality:benchmark_model_quality",
    "false_positives": "significance:benchmark_false_positives",
    "small_trees": "quality:benchmark_small_trees",
    "real_rates": "expected_rates:benchmark_real_rates",
    "false_alarms": "expected_rates:benchmark_drift_false_alarms",
    "simulated_rates": "expected_rates:benchmark_simulated_rates",
    "rule_search": "rules:benchmark_rule_search",
    "surrogates": "rules:benchmark_surrogates",
    "import": "importing:benchmark_import",
    "spark_sql": "spark_sql:check_spark_parity",
    "weka": "weka:check_weka_parity",
    "c45_speed": "c45:benchmark_c45_speed",
    "chaid": "chaid:benchmark_chaid_speed",
    "rule_lists": "c45:benchmark_rule_simplification",
    "cluster": "cluster:benchmark_out_of_core_fit",
    "cluster_peers": "cluster:benchmark_distributed_peers",
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("name", nargs="?", default="headline", choices=BENCHMARKS)
    parser.add_argument("arguments", nargs="*", help="a data set directory or a file, for benchmarks that need one")
    options = parser.parse_args()
    run_benchmark = pkgutil.resolve_name(f"benchmarks.{BENCHMARKS[options.name]}")
    sys.exit(run_benchmark(*options.arguments))
